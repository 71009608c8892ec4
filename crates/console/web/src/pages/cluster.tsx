// The nodes, and which of them serves each shard.

import type { Status, Table } from "../api";
import { COLOURS } from "../explore/chart";
import { Badge, Card, Listing, named, Select } from "../parts";
import { NoRows } from "../result/summary";
import { useQuery } from "../result/use-result";
import { link } from "../route";
import { bytes, count, counted, literal, printable } from "../text";

export function ClusterPage({ status, params }: { status: Status; params: URLSearchParams }) {
  const { nodes, tables } = status;
  const table = tables.find(({ name }) => name === params.get("table")) ?? tables[0];
  const rows = nodes.map(({ id, role, state, address, pid }) => [
    id,
    role,
    <Badge key="state" state={state} />,
    address,
    pid,
  ]);
  const facts = `Headcount ${status.release} · ${status.storage} · version ${count(status.version)}`;
  // Shards move when a worker comes or goes.
  const workers = nodes.map(({ id, state }) => id + state).join();
  return (
    <>
      <Card title="Nodes" tools={<span class="muted">{printable(facts)}</span>}>
        <Listing headings={["Node", "Role", "State", "Address", "#Process"]} rows={rows} />
      </Card>
      {table && <Shards key={workers} table={table} tables={tables} />}
    </>
  );
}

function Shards({ table, tables }: { table: Table; tables: Table[] }) {
  const result = useQuery(`SELECT shard, "rows", stored_bytes, owner
    FROM system.shards WHERE table_name = ${literal(table.name)} ORDER BY shard`);
  const shards = result.rows.map(([shard, rows, stored, owner]) => {
    return { shard, rows: Number(rows), stored: Number(stored), owner: owner ?? "no worker" };
  });
  const owners = [...new Set(shards.map(({ owner }) => owner))].sort();
  const colour = (owner: string) => COLOURS[owners.indexOf(owner) % COLOURS.length];
  const sum = (values: number[]) => values.reduce((all, each) => all + each, 0);
  const largest = Math.max(1, ...shards.map(({ rows }) => rows));
  const mean = sum(shards.map(({ rows }) => rows)) / shards.length;
  const byOwner = owners.map((owner) => {
    const own = shards.filter((shard) => shard.owner === owner);
    return [
      <span key="owner">
        <i class="swatch" style={{ background: colour(owner) }} /> {printable(owner)}
      </span>,
      count(own.length),
      count(sum(own.map(({ rows }) => rows))),
      bytes(sum(own.map(({ stored }) => stored))),
    ];
  });
  const choice = (
    <Select
      label="Table"
      hideLabel
      value={table.name}
      options={named(tables)}
      onChange={(name) => location.assign(link("cluster", { table: name }))}
    />
  );
  return (
    <Card title="Shards" tools={choice}>
      {shards.length === 0 ? (
        <NoRows result={result} />
      ) : (
        <>
          <figure>
            <div
              class="shards"
              role="img"
              aria-label="Rows in each shard"
              style={{ gap: shards.length > 128 ? 0 : "2px" }}
            >
              {shards.map(({ shard, rows, owner }) => (
                <i
                  key={shard}
                  title={`Shard ${shard}: ${counted(rows, "row")}, on ${owner}`}
                  style={{ height: `${(rows / largest) * 100}%`, background: colour(owner) }}
                />
              ))}
            </div>
            <figcaption>
              Rows in each of {counted(shards.length, "shard")}.
              {mean > 0 && ` The largest has ${(largest / mean).toFixed(2)} times the mean.`}
            </figcaption>
          </figure>
          <Listing headings={["Worker", "#Shards", "#Rows", "#Stored"]} rows={byOwner} />
        </>
      )}
    </Card>
  );
}
