// Loading files. Each is one atomic load, read just as `headcount load` reads it.

import { useRef, useState } from "preact/hooks";
import { explain, type Status, upload } from "../api";
import { Badge, Card, Empty, Problem } from "../parts";
import { link } from "../route";
import { bytes, counted, printable } from "../text";

/** Each flag of `headcount load` that can be given here, with its label and an example. */
const SETTINGS = [
  ["key", "Key column", "user_id"],
  ["time", "Time column", "ts"],
  ["timezone", "Timezone", "Europe/Berlin"],
  ["date-format", "Date format", "day-first"],
  ["decimal", "Decimal mark", "comma"],
  ["encoding", "Encoding", "windows-1252"],
  ["delimiter", "Delimiter", "tab"],
];

type Attempt = {
  file: File;
  table: string;
  state: "running" | "done" | "failed";
  sent: number;
  notes: string[];
  stop: AbortController;
};

type Props = {
  status: Status;
  files: File[];
  onFiles: (files: File[]) => void;
  onLoaded: () => void;
};

function tableFor(file: File | undefined): string {
  const stem = file?.name.split(".")[0] ?? "";
  return stem.replace(/[^\p{L}\p{N}]+/gu, "_").toLowerCase();
}

export function LoadPage({ status, files, onFiles, onLoaded }: Props) {
  const [attempts, setAttempts] = useState<Attempt[]>([]);
  const [typed, setTyped] = useState<string>();
  const more = useRef<HTMLDetailsElement>(null);
  if (!status.canWrite) return <Empty title="This token can only read" />;
  const table = typed ?? tableFor(files[0]);
  const existing = status.tables.find(({ name }) => name.toLowerCase() === table.toLowerCase());

  const load = async (form: HTMLFormElement) => {
    const given = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
    const settings = new URLSearchParams(given.filter(([, value]) => value !== ""));
    for (const [index, file] of files.entries()) {
      const stop = new AbortController();
      const update = (change: Partial<Attempt>) =>
        setAttempts((all) =>
          all.map((each) => (each.stop === stop ? { ...each, ...change } : each)),
        );
      const attempt: Attempt = {
        file,
        table: existing?.name ?? table,
        state: "running",
        sent: 0,
        notes: [],
        stop,
      };
      setAttempts((all) => [attempt, ...all]);
      try {
        const notes = await upload(file, settings, (sent) => update({ sent }), stop.signal);
        update({ state: "done", notes });
        onLoaded();
      } catch (error) {
        const message = explain(error);
        update({ state: "failed", notes: [message] });
        if (more.current && message.includes("--")) more.current.open = true;
        setTyped(table);
        return onFiles(files.slice(index));
      }
    }
    onFiles([]);
    setTyped(undefined);
  };

  const size = bytes(files.reduce((sum, file) => sum + file.size, 0));
  const chosen =
    files.length === 1 ? printable(files[0]?.name ?? "") : counted(files.length, "file");
  const isBusy = attempts[0]?.state === "running";
  return (
    <div class="stack narrow">
      <form
        class="card load"
        onSubmit={(event) => {
          event.preventDefault();
          load(event.currentTarget);
        }}
      >
        <label class="drop-zone">
          <input
            type="file"
            multiple
            class="unseen"
            onChange={({ currentTarget }) => {
              onFiles([...(currentTarget.files ?? [])]);
              currentTarget.value = "";
            }}
          />
          <strong>{files.length > 0 ? chosen : "Drop files here, or choose them"}</strong>
          <span class="muted">
            {files.length > 0
              ? size
              : "CSV, JSON or Parquet. Text may be compressed with gzip or zstd."}
          </span>
        </label>
        <div class="fields">
          <label class="field">
            <span>Into table</span>
            <input
              type="text"
              name="table"
              required
              list="tables"
              autoComplete="off"
              value={table}
              onInput={(event) => setTyped(event.currentTarget.value)}
            />
            <datalist id="tables">
              {status.tables.map(({ name }) => (
                <option key={name} value={name} />
              ))}
            </datalist>
          </label>
          <button type="submit" class="primary" disabled={files.length === 0 || isBusy}>
            Load
          </button>
          <span class="muted hint">
            {table &&
              (existing ? `Adds to its ${counted(existing.rows, "row")}.` : "Creates the table.")}
          </span>
        </div>
        <details ref={more}>
          <summary>Settings, which are otherwise worked out from the file</summary>
          <div class="fields">
            {SETTINGS.map(([flag, label, example]) => (
              <label key={flag} class="field">
                <span>
                  {label} <code>--{flag}</code>
                </span>
                <input type="text" name={flag} placeholder={`such as ${example}`} />
              </label>
            ))}
          </div>
        </details>
      </form>
      {attempts.map((attempt) => (
        <Report key={attempt.stop} {...attempt} />
      ))}
    </div>
  );
}

function Report({ file, table, state, sent, notes, stop }: Attempt) {
  const tools = (
    <>
      <Badge state={state} />
      {state === "running" && sent < 1 && (
        <button type="button" onClick={() => stop.abort()}>
          Cancel
        </button>
      )}
      {state === "done" && (
        <a class="button" href={link("explore", { table })}>
          Explore it
        </a>
      )}
    </>
  );
  return (
    <Card title={printable(file.name)} tools={tools}>
      {state === "running" && sent < 1 && <progress aria-label="Sending" value={sent} />}
      {state === "running" && sent === 1 && <progress aria-label="Loading" />}
      {state === "failed" && <Problem message={notes.join("\n")} />}
      {state === "done" && <p class="notes">{printable(notes.join("\n"))}</p>}
    </Card>
  );
}
