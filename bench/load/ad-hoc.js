// Distinct counts of any ID, by random groups and under random filters.

import { asker, fixedRate, optionsFor } from "./headcount.js";

export const options = optionsFor({ adHoc: fixedRate("adHoc", __ENV.RATE || 2) });
export const adHoc = asker("ad_hoc");
