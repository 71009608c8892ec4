// Small pieces that several pages share.

import type { ComponentChildren } from "preact";
import { link } from "./route";
import { printable } from "./text";

type Parent = { children?: ComponentChildren };

export function Card(props: Parent & { title: ComponentChildren; tools?: ComponentChildren }) {
  return (
    <section class="card">
      <header>
        <h2>{props.title}</h2>
        <div class="tools">{props.tools}</div>
      </header>
      {props.children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function NoTables() {
  return (
    <Empty title="There are no tables yet">
      <p>Drop a CSV, JSON or Parquet file anywhere on this page to count what is in it.</p>
      <a class="button primary" href={link("load")}>
        Load a file
      </a>
    </Empty>
  );
}

export function Problem({ message }: { message: string }) {
  return (
    <p class="problem" role="alert">
      {printable(message)}
    </p>
  );
}

export function Badge({ state }: { state: string }) {
  return (
    <span class="badge" data-state={state}>
      {printable(state)}
    </span>
  );
}

export function LiveSwitch({ on, onChange }: { on: boolean; onChange: (on: boolean) => void }) {
  return (
    <button
      type="button"
      class="switch"
      role="switch"
      aria-checked={on}
      onClick={() => onChange(!on)}
    >
      Live
    </button>
  );
}

export function Select(props: {
  label: string;
  hideLabel?: boolean;
  value: string;
  /** Each value, and what it is called. */
  options: [string, string][];
  onChange: (value: string) => void;
}) {
  return (
    <label class="field">
      {props.hideLabel || <span>{props.label}</span>}
      <select
        aria-label={props.label}
        value={props.value}
        onChange={(event) => props.onChange(event.currentTarget.value)}
      >
        {props.options.map(([value, name]) => (
          <option key={value} value={value}>
            {printable(name)}
          </option>
        ))}
      </select>
    </label>
  );
}

export function named(things: { name: string }[]): [string, string][] {
  return things.map(({ name }) => [name, name]);
}

/** A short table. Headings that start with # are of numbers. */
export function Listing({ headings, rows }: { headings: string[]; rows: ComponentChildren[][] }) {
  const kind = (heading: string) => (heading.startsWith("#") ? "number" : undefined);
  const show = (cell: ComponentChildren) => (typeof cell === "string" ? printable(cell) : cell);
  return (
    <div class="listing">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} class={kind(heading)}>
                {heading.replace("#", "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {headings.map((heading, column) => (
                <td key={heading} class={kind(heading)}>
                  {show(row[column])}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
