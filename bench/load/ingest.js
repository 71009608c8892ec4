// The dashboard mix while rows arrive. It adds rows dated 2027 to `visits`, so use a spare store.

import exec from "k6/execution";
import { Counter, Trend } from "k6/metrics";
import { ask, asker, fixedRate, optionsFor, run } from "./headcount.js";

const BATCH_ROWS = Number(__ENV.BATCH_ROWS || 500);
const inserted = new Counter("inserted_rows");
const insertTime = new Trend("insert_time", true);

export const options = optionsFor({
  dashboard: fixedRate("dashboard", __ENV.RATE || 5),
  ingest: fixedRate("ingest", __ENV.INSERT_RATE || 2),
});
export const dashboard = asker("dashboard");

/** Inserts new visitors, and checks that the very next query counts them all. */
export async function ingest() {
  const batch = `batch-${exec.scenario.startTime}-${exec.scenario.iterationInTest}`;
  const day = "TIMESTAMP '2027-01-01 00:00:00'";
  const rows = Array.from({ length: BATCH_ROWS }, (_, n) => `(${day}, '${batch}-${n}', '${batch}')`);
  const started = Date.now();
  if ((await run(`INSERT INTO visits (ts, visitor, page) VALUES ${rows.join()}`)) === null) return;
  insertTime.add(Date.now() - started);
  inserted.add(BATCH_ROWS);
  await ask({
    name: "own_rows",
    sql: `SELECT count(DISTINCT visitor) FROM visits WHERE ts >= ${day} AND page = '${batch}'`,
    answer: String(BATCH_ROWS),
  });
}
