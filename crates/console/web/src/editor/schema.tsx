// The tables and their columns, beside the editor.

import type { Table } from "../api";
import { Card, Empty } from "../parts";
import { printable } from "../text";

export function roleOf(table: Table, column: string): string {
  return [table.key === column && "key", table.time === column && "time"]
    .filter(Boolean)
    .join(", ");
}

export function Schema({ tables, onPick }: { tables: Table[]; onPick: (name: string) => void }) {
  return (
    <aside class="schema">
      <Card title="Tables">
        {tables.length === 0 && <Empty title="None yet" />}
        {tables.map((table) => (
          <details key={table.name} open={tables.length <= 3 || undefined}>
            <summary>{printable(table.name)}</summary>
            {table.columns.map(({ name, type }) => (
              <button
                key={name}
                type="button"
                class="quiet"
                title="Insert at the cursor"
                onClick={() => onPick(name)}
              >
                <span>{printable(name)}</span>
                {roleOf(table, name) && <span class="badge">{roleOf(table, name)}</span>}
                <small>{type}</small>
              </button>
            ))}
          </details>
        ))}
      </Card>
    </aside>
  );
}
