// Applying a live query's events to its rows, and remembering what to flash.

import type { Column } from "../api";
import { isNumeric } from "../text";

export type Row = (string | null)[];

export type Event = {
  isSnapshot: boolean;
  columns: Column[];
  /** The columns that identify a row. */
  key: number[];
  upserts: Row[];
  /** Each upsert's place in the new result. */
  positions: number[];
  deletes: Row[];
};

/** A row that has gone, and where it was. */
export type Departure = { row: Row; index: number; at: number };

export const FLASH_MILLISECONDS = 1200;

type Flash = { kind: "rose" | "fell" | "changed" | "came"; at: number };
const flashes = new WeakMap<Row, (Flash | undefined)[]>();

/** The class of a cell that has just changed. */
export function flash(row: Row | undefined, column: number): string {
  const latest = row && flashes.get(row)?.[column];
  return latest && performance.now() - latest.at < FLASH_MILLISECONDS ? latest.kind : "";
}

function noteChanges(row: Row, old: Row | undefined, columns: Column[]): void {
  const at = performance.now();
  const change = ({ type }: Column, index: number): Flash | undefined => {
    if (old === undefined) return { kind: "came", at };
    const [was, is] = [old[index], row[index]];
    if (was === is) return flashes.get(old)?.[index];
    if (was === null || is === null || !isNumeric(type)) return { kind: "changed", at };
    const number = type.startsWith("BIGINT") ? BigInt : Number;
    return { kind: number(is ?? 0) > number(was ?? 0) ? "rose" : "fell", at };
  };
  flashes.set(row, columns.map(change));
}

export function apply(rows: Row[], event: Event): { rows: Row[]; departures: Departure[] } {
  if (event.isSnapshot) return { rows: event.upserts, departures: [] };
  const identity = (row: Row) => JSON.stringify(event.key.map((column) => row[column]));
  // Where all the columns identify a row it may occur twice, so an upsert replaces nothing.
  const hasKey = event.key.length < event.columns.length;
  const arriving = new Set(hasKey ? event.upserts.map(identity) : []);
  const deleted = new Map<string, number>();
  for (const id of event.deletes.map(identity)) deleted.set(id, (deleted.get(id) ?? 0) + 1);
  const replaced = new Map<string, Row>();
  const departures: Departure[] = [];
  const staying = rows.filter((row, index) => {
    const id = identity(row);
    const deletes = deleted.get(id) ?? 0;
    if (deletes > 0) deleted.set(id, deletes - 1);
    if (arriving.has(id)) replaced.set(id, row);
    else if (deletes > 0) departures.push({ row, index, at: performance.now() });
    return deletes === 0 && !arriving.has(id);
  });

  const placed = new Map<number | undefined, Row>();
  event.upserts.forEach((row, index) => {
    noteChanges(row, replaced.get(identity(row)), event.columns);
    placed.set(event.positions[index], row);
  });
  const rest = staying.values();
  const length = staying.length + placed.size;
  const next = Array.from({ length }, (_, index) => placed.get(index) ?? rest.next().value ?? []);
  return { rows: next, departures };
}
