// Running a statement once, or keeping its result live.

import { useEffect, useMemo, useState } from "preact/hooks";
import { type Column, explain, feed, Refusal } from "../api";
import { apply, type Departure, type Event, FLASH_MILLISECONDS, type Row } from "./changes";

/** Each new object runs the statement again. */
export type Request = { sql: string; live: boolean };

export type Result = {
  state: "running" | "done" | "cut" | "live" | "reconnecting" | "failed";
  columns: Column[];
  rows: Row[];
  departures: Departure[];
  /** What a write did, or why the statement failed. */
  message: string;
  milliseconds: number;
};

const MAX_ROWS = 1_000_000;
const MAX_CELLS = 20_000_000;
const MAX_CHARACTERS = 300_000_000;
const REDRAW_MILLISECONDS = 100;
const RECONNECT_MILLISECONDS = 1000;

type Update = (change: Partial<Result>) => void;
type Line = { columns?: Column[]; rows?: Row[]; summary?: { message: string } };

function nothing(): Result {
  return { state: "running", columns: [], rows: [], departures: [], message: "", milliseconds: 0 };
}

async function runOnce(sql: string, update: Update, signal: AbortSignal): Promise<void> {
  const began = performance.now();
  const rows: Row[] = [];
  let [room, characters] = [MAX_ROWS, 0];
  for await (const line of feed<Line>("query", sql, signal)) {
    update({ rows, milliseconds: performance.now() - began });
    if (line.summary) return update({ state: "done", message: line.summary.message });
    if (line.columns) {
      room = Math.min(room, MAX_CELLS / line.columns.length);
      update({ columns: line.columns });
    }
    for (const row of line.rows ?? []) {
      if (rows.length >= room || characters > MAX_CHARACTERS) return update({ state: "cut" });
      rows.push(row);
      for (const cell of row) characters += cell?.length ?? 0;
    }
  }
  throw new Refusal("The result was cut short.");
}

async function watch(sql: string, update: Update, signal: AbortSignal): Promise<void> {
  let [rows, departures]: [Row[], Departure[]] = [[], []];
  const forgetOldDepartures = () => {
    departures = departures.filter(({ at }) => performance.now() - at < FLASH_MILLISECONDS - 50);
    update({ departures });
  };
  while (!signal.aborted) {
    try {
      for await (const event of feed<Event>("watch", sql, signal)) {
        const next = apply(rows, event);
        [rows, departures] = [next.rows, departures.concat(next.departures)];
        update({ state: "live", columns: event.columns, rows, departures });
        if (next.departures.length > 0) setTimeout(forgetOldDepartures, FLASH_MILLISECONDS);
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    update({ state: "reconnecting" });
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MILLISECONDS));
  }
}

function useIsHidden(): boolean {
  const [isHidden, setHidden] = useState(document.hidden);
  useEffect(() => {
    const follow = () => setHidden(document.hidden);
    document.addEventListener("visibilitychange", follow);
    return () => document.removeEventListener("visibilitychange", follow);
  }, []);
  return isHidden;
}

export function useRequest(request: Request | undefined): Result {
  const [latest, setLatest] = useState<{ request: Request; result: Result }>();
  // A browser allows six connections to a server, so tabs that nobody sees give theirs up.
  const isPaused = useIsHidden() && request?.live;
  useEffect(() => {
    if (!request || isPaused) return;
    const stop = new AbortController();
    let [result, timer] = [nothing(), 0];
    const draw = () => {
      clearTimeout(timer);
      timer = 0;
      if (!stop.signal.aborted) setLatest({ request, result });
    };
    const update: Update = (change) => {
      result = { ...result, ...change };
      timer ||= setTimeout(draw, result.state === "live" ? 16 : REDRAW_MILLISECONDS);
    };
    (request.live ? watch : runOnce)(request.sql, update, stop.signal)
      .catch((error) => update({ state: "failed", rows: [], message: explain(error) }))
      .finally(() => {
        draw();
        stop.abort();
      });
    return () => stop.abort();
  }, [request, isPaused]);
  const waiting = useMemo(nothing, []);
  return latest && latest.request === request ? latest.result : waiting;
}

/** For a query that only reads, and so may run whenever it changes. */
export function useQuery(sql: string | undefined, live = false): Result {
  return useRequest(useMemo(() => (sql === undefined ? undefined : { sql, live }), [sql, live]));
}
