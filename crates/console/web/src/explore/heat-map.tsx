// Of those first seen in each period, the share who were seen again in each later one.

import { flash, type Row } from "../result/changes";
import { count } from "../text";
import { steps } from "./calendar";
import type { Grain } from "./question";

const MAX_COHORTS = 31;
/** The percentage of colour on which text can still be read. */
const MAX_HEAT = 65;

export function HeatMap({ rows, grain }: { rows: Row[]; grain: Grain }) {
  const every = steps(
    rows.map((row) => row[1]),
    grain,
  );
  const periods = every.slice(-MAX_COHORTS);
  const shown = new Set<unknown>(periods.map(({ value }) => value));
  const cells = new Map(
    rows.filter((row) => shown.has(row[0])).map((row) => [`${row[0]} ${row[1]}`, row]),
  );
  const cohorts = periods.map(({ value, label }, index) => {
    const [first, ...later] = periods
      .slice(index)
      .map((period) => cells.get(`${value} ${period.value}`));
    const size = Number(first?.[2] ?? 0);
    const returns = later.map((row) => ({ row, share: size && Number(row?.[2] ?? 0) / size }));
    return { label, first, size, returns };
  });
  const highest = Math.max(
    0.01,
    ...cohorts.flatMap(({ returns }) => returns.map(({ share }) => share)),
  );
  return (
    <figure>
      <div class="listing heat">
        <table aria-label="Retention">
          <thead>
            <tr>
              <th>First seen</th>
              <th class="number">New</th>
              {periods.slice(1).map((_, index) => (
                <th key={index}>+{index + 1}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {cohorts.map(({ label, first, size, returns }) => (
              <tr key={label}>
                <th scope="row">{label}</th>
                <td key={size} class={`number ${flash(first, 2)}`}>
                  {count(size)}
                </td>
                {size > 0 &&
                  returns.map(({ row, share }, index) => (
                    <td
                      key={`${index} ${row?.[2]}`}
                      class={`share ${flash(row, 2)}`}
                      style={{ "--heat": `${(share / highest) * MAX_HEAT}%` }}
                      title={`${count(row?.[2] ?? 0)} of ${count(size)}`}
                    >
                      {(share * 100).toFixed(1)}%
                    </td>
                  ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <figcaption>
        Of those first seen in each {grain}, the share who came again that many {grain}s later.
        {every.length > periods.length && ` These are the last ${periods.length} ${grain}s.`}
      </figcaption>
    </figure>
  );
}
