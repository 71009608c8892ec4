// A result has no row for a time when nobody came, but an axis must show it.

import type { Grain } from "./question";

const MAX_STEPS = 5000;
const MINUTES = { minute: 1, hour: 60, day: 1440, week: 10_080 };
const MONTHS = { month: 1, quarter: 3, year: 12 };

/** `value` is as the result spells it, and is missing from a step that the result lacks. */
export type Step = { value?: string; label: string };

function after(time: number, grain: Grain): number {
  if (grain === "month" || grain === "quarter" || grain === "year") {
    const date = new Date(time);
    return date.setUTCMonth(date.getUTCMonth() + MONTHS[grain]);
  }
  return time + MINUTES[grain] * 60_000;
}

/** Every step from the first of `values` to the last, or only theirs if that would be too many. */
export function steps(values: Iterable<string | null | undefined>, grain: Grain): Step[] {
  const length = { minute: 16, hour: 16, day: 10, week: 10, month: 7, quarter: 7, year: 4 }[grain];
  const label = (time: string) => time.slice(0, length).replace("T", " ");
  const known = [...new Set(values)]
    .filter((value) => typeof value === "string")
    .map((value) => ({ value, label: label(value), time: Date.parse(value) }))
    .sort((left, right) => left.time - right.time);

  const all: Step[] = [];
  for (const [index, step] of known.entries()) {
    all.push(step);
    const next = known[index + 1]?.time ?? step.time;
    // The table's offset from UTC, so that a gap is labelled like its neighbours.
    const offset = step.value.includes("T")
      ? Date.parse(`${step.value.slice(0, 19)}Z`) - step.time
      : 0;
    for (let time = after(step.time, grain); time < next; time = after(time, grain)) {
      if (all.length > MAX_STEPS) return known;
      all.push({ label: label(new Date(time + offset).toISOString()) });
    }
  }
  return all;
}
