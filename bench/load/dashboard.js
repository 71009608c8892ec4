// Equal parts of five dashboard queries, with varied literals.

import { asker, fixedRate, optionsFor } from "./headcount.js";

export const options = optionsFor({ dashboard: fixedRate("dashboard", __ENV.RATE || 10) });
export const dashboard = asker("dashboard");
