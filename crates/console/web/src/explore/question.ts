// A question as the address holds it, and as SQL. A link may hold anything, so only known words
// and the table's own columns get through, and values only as literals.

import type { Table } from "../api";
import { identifier, isNumeric, literal } from "../text";

export const GRAINS = ["minute", "hour", "day", "week", "month", "quarter", "year"] as const;
export type Grain = (typeof GRAINS)[number];

export const PERIODS = ["1 hour", "24 hours", "7 days", "30 days", "90 days", "365 days"];

/** What each test is called, and its SQL. */
export const TESTS = new Map<string, (column: string, value: string) => string>([
  ["is", (column, value) => `${column} = ${value}`],
  ["is not", (column, value) => `${column} IS DISTINCT FROM ${value}`],
  ["contains", (column, value) => `contains(lower(CAST(${column} AS TEXT)), lower(${value}))`],
  ["<", (column, value) => `${column} < ${value}`],
  ["≤", (column, value) => `${column} <= ${value}`],
  [">", (column, value) => `${column} > ${value}`],
  ["≥", (column, value) => `${column} >= ${value}`],
  ["is null", (column) => `${column} IS NULL`],
  ["is not null", (column) => `${column} IS NOT NULL`],
]);

export type Filter = { column: string; test: string; value: string };

export type Question = {
  table: Table;
  id: string;
  grain: Grain | "none";
  by: string;
  /** One of `PERIODS`, "between" or nothing. */
  period: string;
  from: string;
  to: string;
  filters: Filter[];
  live: boolean;
};

export function takesValue({ test }: Filter): boolean {
  return !test.endsWith("null");
}

export function grainsOf(table: Table, isRetention: boolean): (Grain | "none")[] {
  const type = table.columns.find(({ name }) => name === table.time)?.type;
  if (type === undefined) return ["none"];
  const grains = GRAINS.slice(type === "DATE" || isRetention ? 2 : 0);
  return isRetention ? grains : ["none", ...grains];
}

export function read(params: URLSearchParams, table: Table, isRetention: boolean): Question {
  const isColumn = (wanted: string) => table.columns.some(({ name }) => name === wanted);
  const checked = (name: string, isValid: (value: string) => boolean) => {
    const value = params.get(name) ?? "";
    return isValid(value) ? value : "";
  };
  const isDate = (text: string) => /^\d{4}-\d\d-\d\d$/.test(text);
  const [tests, values] = [params.getAll("test"), params.getAll("value")];
  const filters = params
    .getAll("where")
    .map((column, index) => ({ column, test: tests[index] ?? "", value: values[index] ?? "" }));
  const grain = grainsOf(table, isRetention).find((grain) => grain === params.get("grain"));
  return {
    table,
    id: checked("id", isColumn) || table.key,
    grain: grain ?? (table.time ? "day" : "none"),
    by: checked("by", isColumn),
    period: checked("period", (period) => period === "between" || PERIODS.includes(period)),
    from: checked("from", isDate),
    to: checked("to", isDate),
    filters: filters.filter(({ column, test }) => isColumn(column) && TESTS.has(test)),
    live: params.has("live"),
  };
}

export function write({ table, filters, live, ...choices }: Question): URLSearchParams {
  const entries = Object.entries({ table: table.name, ...choices, live: live ? "1" : "" });
  const params = new URLSearchParams(entries.filter(([, value]) => value !== ""));
  for (const { column, test, value } of filters) {
    params.append("where", column);
    params.append("test", test);
    params.append("value", value);
  }
  return params;
}

function conditions({ table, filters, period, from, to }: Question): string[] {
  const complete = filters.filter((filter) => filter.value !== "" || !takesValue(filter));
  const tests = complete.map(({ column, test, value }) => {
    const type = table.columns.find(({ name }) => name === column)?.type ?? "";
    const isNumber = isNumeric(type) && test !== "contains" && /^-?\d+(\.\d+)?$/.test(value);
    return TESTS.get(test)?.(identifier(column), isNumber ? value : literal(value));
  });
  if (table.time) {
    const time = identifier(table.time);
    if (PERIODS.includes(period)) tests.push(`${time} >= now() - INTERVAL '${period}'`);
    if (period === "between" && from) tests.push(`CAST(${time} AS DATE) >= DATE '${from}'`);
    if (period === "between" && to) tests.push(`CAST(${time} AS DATE) <= DATE '${to}'`);
  }
  return tests.filter((test) => test !== undefined);
}

function source(question: Question, indent = ""): string {
  const tests = conditions(question).join(`\n${indent}  AND `);
  return `FROM ${identifier(question.table.name)}${tests && `\n${indent}WHERE ${tests}`}`;
}

function bucket({ table, grain }: Question): string {
  const time = identifier(table.time ?? "");
  if (grain === "minute" || grain === "hour") return `date_trunc('${grain}', ${time})`;
  return `CAST(${grain === "day" ? time : `date_trunc('${grain}', ${time})`} AS DATE)`;
}

export function totalSql(question: Question): string {
  return `SELECT count(DISTINCT ${identifier(question.id)})\n${source(question)}`;
}

/** The columns are the time and the breakdown, where there are such, and then the count. */
export function countsSql(question: Question): string {
  const { id, grain, by } = question;
  const alias = (name: string) =>
    identifier(name.toLowerCase() === by.toLowerCase() ? `${name}_` : name);
  const groups = [
    ...(grain === "none" ? [] : [`${bucket(question)} AS ${alias(grain)}`]),
    ...(by ? [identifier(by)] : []),
  ];
  const measure = `count(DISTINCT ${identifier(id)}) AS ${alias(`distinct ${id}`)}`;
  const select = `SELECT ${[...groups, measure].join(",\n       ")}\n${source(question)}`;
  if (groups.length === 0) return select;
  if (groups.length === 2) return `${select}\nGROUP BY 1, 2\nORDER BY 1 DESC, 3 DESC, 2`;
  return `${select}\nGROUP BY 1\nORDER BY ${by ? "2 DESC, 1" : "1 DESC"}`;
}

export function retentionSql(question: Question): string {
  return `WITH activity AS (
  SELECT ${identifier(question.id)} AS id, ${bucket(question)} AS period
  ${source(question, "  ")}
), cohorts AS (
  SELECT id, min(period) AS cohort FROM activity GROUP BY 1
)
SELECT cohort, period, count(DISTINCT activity.id) AS active
FROM activity JOIN cohorts ON activity.id = cohorts.id
GROUP BY 1, 2
ORDER BY 1, 2`;
}

export function commonValuesSql(table: Table, column: string): string {
  const [from, value] = [identifier(table.name), identifier(column)];
  return `SELECT ${value}, count(*) FROM ${from} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 50`;
}
