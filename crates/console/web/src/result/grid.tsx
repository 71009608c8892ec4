// A result of any length. Only the rows in view exist on the page.

import { useMemo, useState } from "preact/hooks";
import { count, isNumeric, shorten } from "../text";
import { flash, type Row } from "./changes";
import type { Result } from "./use-result";

/** As in the style sheet. */
const ROW_PIXELS = 32;
/** Browsers cannot lay out much more, so a longer result scrolls several rows to the step. */
const MAX_PIXELS = 8_000_000;
const SAMPLE_ROWS = 200;
const MAX_WIDTH = 56;

export function Grid(props: { result: Result; height: number; countColumn?: number }) {
  const { columns, departures } = props.result;
  const [scrolled, setScrolled] = useState(0);
  const rows = useMemo(() => {
    const shown = departures.length > 0 ? [...props.result.rows] : props.result.rows;
    for (const { row, index } of departures.slice(0, SAMPLE_ROWS)) shown.splice(index, 0, row);
    return shown;
  }, [props.result.rows, departures]);

  const hidden = Math.max(rows.length - props.height, 0);
  const travel = Math.min(hidden * ROW_PIXELS, MAX_PIXELS);
  const first = travel && Math.min(Math.round((scrolled / travel) * hidden), hidden);
  const inView = rows.slice(first, first + props.height);
  const tall = (inView.length + 1) * ROW_PIXELS + 1;

  const text = (row: Row, column: number) => {
    const value = row[column] ?? null;
    if (value === null) return "NULL";
    return column === props.countColumn ? count(value) : shorten(value, 200).replaceAll("\n", "↵");
  };
  // So that columns keep still as the rows in view change.
  const sample = [...rows.slice(0, SAMPLE_ROWS), ...rows.slice(-1)];
  const widths = columns.map((_, column) =>
    Math.min(Math.max(0, ...sample.map((row) => text(row, column).length)), MAX_WIDTH),
  );
  const kinds = columns.map(({ type }) => (isNumeric(type) ? "number" : ""));
  return (
    <section
      class="grid"
      aria-label="Result"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <div style={{ height: `${tall}px` }}>
        <div style={{ height: `${tall + travel}px` }}>
          <table aria-rowcount={rows.length + 1}>
            <thead>
              <tr>
                {columns.map(({ name, type }, column) => (
                  <th
                    key={column}
                    class={kinds[column]}
                    title={type}
                    style={{ minWidth: `${widths[column]}ch` }}
                  >
                    {shorten(name, 200)}
                  </th>
                ))}
                {props.countColumn === undefined && <td class="filler" />}
              </tr>
            </thead>
            <tbody>
              {inView.map((row, index) => (
                <tr
                  key={index}
                  aria-rowindex={first + index + 2}
                  class={departures.some((gone) => gone.row === row) ? "went" : undefined}
                >
                  {row.map((value, column) => (
                    <td
                      // A new element starts its flash afresh.
                      key={`${column} ${flash(row, column) && value}`}
                      class={`${kinds[column]} ${value === null ? "null" : ""} ${flash(row, column)}`}
                      title={value && value.length > 40 ? shorten(value, 2000) : undefined}
                    >
                      {text(row, column)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </div>
    </section>
  );
}
