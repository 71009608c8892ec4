// What is said above a result, and in place of one that has no rows.

import { Empty, Problem } from "../parts";
import { count, counted, duration } from "../text";
import { download } from "./download";
import type { Result } from "./use-result";

function progress({ state, rows, columns, milliseconds }: Result): string {
  const found = counted(rows.length, "row");
  const texts = {
    running: rows.length > 0 ? `${found} so far…` : "Running…",
    done: columns.length > 0 ? `${found} in ${duration(milliseconds)}` : duration(milliseconds),
    cut: `Only the first ${found}`,
    live: `${found}, live`,
    reconnecting: "Out of date: reconnecting…",
    failed: "",
  };
  return texts[state];
}

export function Summary({ result, name }: { result: Result; name: string }) {
  const isWhole = result.state !== "running" && result.state !== "failed";
  return (
    <>
      <output
        class="summary"
        data-state={result.state}
        aria-live={result.state === "live" ? "off" : "polite"}
      >
        {progress(result)}
      </output>
      {isWhole && result.columns.length > 0 && (
        <button type="button" onClick={() => download(result, name)}>
          {result.state === "cut"
            ? `Download the first ${count(result.rows.length)}`
            : "Download CSV"}
        </button>
      )}
    </>
  );
}

export function hasRows({ rows, departures }: Result): boolean {
  return rows.length + departures.length > 0;
}

export function NoRows({ result }: { result: Result }) {
  if (result.state === "failed") return <Problem message={result.message} />;
  if (result.state === "running" || result.state === "reconnecting") {
    return (
      <div class="empty">
        <progress aria-label="Running" />
      </div>
    );
  }
  return <Empty title="No rows match" />;
}
