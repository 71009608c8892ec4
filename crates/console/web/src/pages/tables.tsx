// Every table, and how one of them stores each column.

import type { Table } from "../api";
import { roleOf } from "../editor/schema";
import { Card, Listing, NoTables } from "../parts";
import { NoRows } from "../result/summary";
import { useQuery } from "../result/use-result";
import { link } from "../route";
import { bytes, count, literal, printable } from "../text";

export function TablesPage({ tables, params }: { tables: Table[]; params: URLSearchParams }) {
  const chosen = tables.find(({ name }) => name === params.get("table")) ?? tables[0];
  if (!chosen) return <NoTables />;
  const row = (table: Table) => [
    <a key="name" href={link("tables", { table: table.name })} aria-current={table === chosen}>
      {printable(table.name)}
    </a>,
    count(table.rows),
    bytes(table.storedBytes),
    count(table.segments),
    count(table.shards),
    table.key,
    table.time ? `${table.time} (${table.timezone})` : "",
  ];
  return (
    <>
      <Card title="Tables">
        <Listing
          headings={["Table", "#Rows", "#Stored", "#Segments", "#Shards", "Key", "Time"]}
          rows={tables.map(row)}
        />
      </Card>
      <Columns table={chosen} />
    </>
  );
}

function Columns({ table }: { table: Table }) {
  const from = `FROM system.columns WHERE table_name = ${literal(table.name)}`;
  const result = useQuery(`SELECT column_name, type, encoding, stored_bytes ${from}`);
  // These scan the table, so the listing does not wait for them.
  const scanned = useQuery(`SELECT column_name, distinct_values, raw_bytes ${from}`);
  const ofScan = (name: unknown, field: number, show: (value: string) => string) => {
    const value = scanned.rows.find((row) => row[0] === name)?.[field];
    return value ? show(value) : "";
  };
  const largest = Math.max(1, ...result.rows.map((row) => Number(row[3])));
  const rows = result.rows.map(([name, type, encoding, stored]) => [
    <span key="name">
      {printable(name ?? "")}{" "}
      {roleOf(table, name ?? "") && <span class="badge">{roleOf(table, name ?? "")}</span>}
    </span>,
    type,
    encoding,
    ofScan(name, 1, count),
    ofScan(name, 2, (raw) => bytes(Number(raw))),
    bytes(Number(stored)),
    <progress key="share" aria-label="Stored size" max={largest} value={Number(stored)} />,
  ]);
  const explore = (
    <a class="button" href={link("explore", { table: table.name })}>
      Explore it
    </a>
  );
  return (
    <Card title={`Columns of ${printable(table.name)}`} tools={explore}>
      {rows.length > 0 ? (
        <Listing
          headings={["Column", "Type", "Encoding", "#Distinct", "#Raw", "#Stored", "Relative size"]}
          rows={rows}
        />
      ) : (
        <NoRows result={result} />
      )}
    </Card>
  );
}
