// A result as CSV that a spreadsheet will not take for formulas.

import { breathe } from "../api";
import { isNumeric } from "../text";
import type { Result } from "./use-result";

const ROWS_AT_A_TIME = 10_000;

/** Where a cell could begin, even for a spreadsheet that splits at semicolons or tabs. */
const FORMULA = /(^|[;\t\r\n])(?=[ "\u00a0\u3000\ufeff]*[=+\-@＝＋－＠])/g;

function text(value: string): string {
  const guarded = value.replace(FORMULA, "$1'").replace(/^[\t\r]/, "'$&");
  return `"${guarded.replaceAll('"', '""')}"`;
}

export async function download({ columns, rows }: Result, name: string): Promise<void> {
  const numeric = columns.map(({ type }) => isNumeric(type));
  const cell = (value: string | null, column: number) => {
    if (value === null) return "";
    return numeric[column] && Number.isFinite(Number(value)) ? value : text(value);
  };
  // The mark tells spreadsheets that this is UTF-8.
  const pieces = [new Blob([`\ufeff${columns.map(({ name }) => text(name)).join(",")}\r\n`])];
  for (let first = 0; first < rows.length; first += ROWS_AT_A_TIME) {
    const lines = rows.slice(first, first + ROWS_AT_A_TIME).map((row) => row.map(cell).join(","));
    pieces.push(new Blob([`${lines.join("\r\n")}\r\n`]));
    await breathe();
  }
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob(pieces, { type: "text/csv" }));
  anchor.download = `${name}.csv`;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}
