// The SQL page. Nothing runs until the user asks, since a link may hold any statement.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Table } from "../api";
import { Card, Empty, LiveSwitch } from "../parts";
import { Grid } from "../result/grid";
import { hasRows, NoRows, Summary } from "../result/summary";
import { type Request, type Result, useRequest } from "../result/use-result";
import { link } from "../route";
import { identifier, printable } from "../text";
import { Editor, type Statement } from "./editor";
import { Schema } from "./schema";

const DRAFT = "headcount.draft";
const IS_QUERY = /^(\s|--.*\n|\/\*[^*]*\*\/|\()*(select|with|values|from)\b/i;

type Run = Request & { statement: Statement; isPlan: boolean };
type Props = { tables: Table[]; params: URLSearchParams; onRan: () => void };

function example([table]: Table[]): string {
  return table
    ? `SELECT count(DISTINCT ${identifier(table.key)})\nFROM ${identifier(table.name)}`
    : "";
}

export function SqlPage({ tables, params, onRan }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<Editor>();
  const [live, setLive] = useState(false);
  const [run, setRun] = useState<Run>();
  const result = useRequest(run);

  const start = (prefix = "") => {
    const statement = editor?.statement();
    if (!editor || !statement?.sql.trim()) return;
    history.replaceState(
      null,
      "",
      link("sql", { sql: editor.text.length < 8000 ? editor.text : "" }),
    );
    const isLive = live && !prefix && IS_QUERY.test(statement.sql);
    setRun({ sql: prefix + statement.sql, live: isLive, statement, isPlan: prefix !== "" });
  };
  const latest = useRef({ start, onRan, tables });
  latest.current = { start, onRan, tables };

  useLayoutEffect(() => {
    if (!host.current) return;
    const keep = (text: string) => sessionStorage.setItem(DRAFT, text.slice(0, 1_000_000));
    const made = new Editor(host.current, () => latest.current.start(), keep);
    made.text = sessionStorage.getItem(DRAFT) ?? example(latest.current.tables);
    setEditor(made);
    return () => made.destroy();
  }, []);

  useLayoutEffect(() => {
    const linked = params.get("sql");
    if (editor && linked) editor.text = linked;
  }, [editor, params]);

  const names = JSON.stringify(tables.map(({ name, columns }) => [name, columns]));
  // Every status has new objects, but only new names are worth the work.
  useEffect(() => editor?.suggest(tables), [editor, names]);

  const failure = result.state === "failed" ? result.message : "";
  useEffect(() => {
    // A plan's statement starts on the line after EXPLAIN.
    const shift = (_: string, line: string) => `Line: ${Number(line) - 1}`;
    editor?.mark(run?.statement, run?.isPlan ? failure.replace(/Line: (\d+)/, shift) : failure);
  }, [editor, run, failure]);

  useEffect(() => {
    if (result.state === "done" && result.columns.length === 0) latest.current.onRan();
  }, [result]);

  const switchLive = (on: boolean) => {
    setLive(on);
    // Only what has returned rows is run again: never a write.
    if (run && result.columns.length > 0 && IS_QUERY.test(run.sql)) setRun({ ...run, live: on });
  };
  const shortcut = /Mac/.test(navigator.platform) ? "⌘ ↵" : "Ctrl ↵";
  return (
    <div class="workbench">
      <div class="stack">
        <section class="card">
          <div class="editor" ref={host} />
          <div class="fields toolbar">
            <button
              type="button"
              class="primary"
              title="The selection, or the statement at the cursor"
              onClick={() => start()}
            >
              Run <kbd>{shortcut}</kbd>
            </button>
            <button type="button" onClick={() => start("EXPLAIN\n")}>
              Plan
            </button>
            <button type="button" onClick={() => start("EXPLAIN ANALYZE\n")}>
              Profile
            </button>
            {run && result.state === "running" && (
              <button type="button" onClick={() => setRun(undefined)}>
                Stop
              </button>
            )}
            <LiveSwitch on={live} onChange={switchLive} />
          </div>
        </section>
        <Card
          title={run?.isPlan ? "Plan" : "Result"}
          tools={run && <Summary result={result} name="result" />}
        >
          {run ? (
            <Outcome key={run} result={result} run={run} />
          ) : (
            <Empty title="Run a statement to see its result" />
          )}
        </Card>
      </div>
      <Schema tables={tables} onPick={(name) => editor?.insert(identifier(name))} />
    </div>
  );
}

function Outcome({ result, run }: { result: Result; run: Run }) {
  if (result.state === "done" && result.columns.length === 0) {
    return <p class="success">{printable(result.message || "Done")}</p>;
  }
  if (!hasRows(result)) return <NoRows result={result} />;
  if (/^\s*explain\b/i.test(run.sql)) return <pre>{printable(result.rows.join("\n"))}</pre>;
  return <Grid result={result} height={Math.max(8, Math.floor((innerHeight - 470) / 32))} />;
}
