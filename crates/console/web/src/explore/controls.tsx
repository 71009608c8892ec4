// Choosing the question.

import { useId, useState } from "preact/hooks";
import type { Table } from "../api";
import { LiveSwitch, named, Select } from "../parts";
import { useQuery } from "../result/use-result";
import {
  commonValuesSql,
  type Filter,
  grainsOf,
  PERIODS,
  type Question,
  TESTS,
  takesValue,
} from "./question";

type Props = {
  question: Question;
  tables: Table[];
  isRetention: boolean;
  onChange: (change: Partial<Question>) => void;
  onTable: (name: string) => void;
};

const capital = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

export function Controls({ question, tables, isRetention, onChange, onTable }: Props) {
  const { table, filters } = question;
  const columns = named(table.columns);
  const grains = grainsOf(table, isRetention);
  const periods = PERIODS.map((period): [string, string] => [
    period,
    `Last ${period.replace(/^1 /, "")}`,
  ]);
  const addFilter = () => {
    const others = table.columns.filter(({ name }) => name !== table.key && name !== table.time);
    const column = (others.find(({ type }) => type === "TEXT") ?? others[0])?.name ?? table.key;
    onChange({ filters: [...filters, { column, test: "is", value: "" }] });
  };
  return (
    <section class="card controls" aria-label="Question">
      <div class="fields">
        <Select label="Table" value={table.name} options={named(tables)} onChange={onTable} />
        <Select
          label="Count distinct"
          value={question.id}
          options={columns}
          onChange={(id) => onChange({ id })}
        />
        {table.time && (
          <>
            <Select
              label="Time grain"
              value={question.grain}
              options={grains.map((grain) => [grain, capital(grain)])}
              onChange={(chosen) => onChange({ grain: grains.find((grain) => grain === chosen) })}
            />
            <Select
              label="Period"
              value={question.period}
              options={[["", "All time"], ...periods, ["between", "Between…"]]}
              onChange={(period) => onChange({ period })}
            />
          </>
        )}
        {table.time &&
          question.period === "between" &&
          (["from", "to"] as const).map((end) => (
            <label key={end} class="field">
              <span>{capital(end)}</span>
              <input
                type="date"
                defaultValue={question[end]}
                key={table.name}
                onChange={(event) => onChange({ [end]: event.currentTarget.value })}
              />
            </label>
          ))}
        {isRetention || (
          <Select
            label="Breakdown"
            value={question.by}
            options={[["", "None"], ...columns]}
            onChange={(by) => onChange({ by })}
          />
        )}
        <button type="button" onClick={addFilter}>
          Add filter
        </button>
        <LiveSwitch on={question.live} onChange={(live) => onChange({ live })} />
      </div>
      {filters.map((filter, index) => (
        <FilterRow
          key={index}
          table={table}
          filter={filter}
          word={index === 0 ? "where" : "and"}
          onChange={(changed) => onChange({ filters: filters.with(index, changed) })}
          onRemove={() => onChange({ filters: filters.toSpliced(index, 1) })}
        />
      ))}
    </section>
  );
}

function FilterRow(props: {
  table: Table;
  filter: Filter;
  word: string;
  onChange: (filter: Filter) => void;
  onRemove: () => void;
}) {
  const { table, filter, onChange } = props;
  const list = useId();
  /** What has been typed, while the box has the focus. */
  const [draft, setDraft] = useState<string>();
  const isText = table.columns.some(({ name, type }) => name === filter.column && type === "TEXT");
  const suggests = draft !== undefined && isText && filter.column !== table.key;
  const common = useQuery(suggests ? commonValuesSql(table, filter.column) : undefined);
  return (
    <div class="fields filter">
      <span class="muted">{props.word}</span>
      <Select
        label="Filter column"
        hideLabel
        value={filter.column}
        options={named(table.columns)}
        onChange={(column) => onChange({ ...filter, column, value: "" })}
      />
      <Select
        label="Filter test"
        hideLabel
        value={filter.test}
        options={[...TESTS.keys()].map((test) => [test, test])}
        onChange={(test) => onChange({ ...filter, test })}
      />
      {takesValue(filter) && (
        <input
          type="text"
          aria-label="Filter value"
          placeholder="a value, then Enter"
          list={list}
          value={draft ?? filter.value}
          onFocus={() => setDraft(filter.value)}
          onInput={(event) => setDraft(event.currentTarget.value)}
          onChange={(event) => onChange({ ...filter, value: event.currentTarget.value })}
          onBlur={() => setDraft(undefined)}
        />
      )}
      <datalist id={list}>
        {common.rows.map(([value]) => value && <option key={value} value={value} />)}
      </datalist>
      <button type="button" class="quiet" aria-label="Remove filter" onClick={props.onRemove}>
        ✕
      </button>
    </div>
  );
}
