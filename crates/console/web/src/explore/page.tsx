// Explore and Retention: a question, its picture, its rows and its SQL.

import type { Table } from "../api";
import { Card, Empty, NoTables, Problem } from "../parts";
import { flash } from "../result/changes";
import { Grid } from "../result/grid";
import { hasRows, NoRows, Summary } from "../result/summary";
import { type Result, useQuery } from "../result/use-result";
import { link } from "../route";
import { count, printable } from "../text";
import { CountsChart } from "./chart";
import { Controls } from "./controls";
import { HeatMap } from "./heat-map";
import { countsSql, type Question, read, retentionSql, totalSql, write } from "./question";

type Props = { page: string; tables: Table[]; params: URLSearchParams; theme: string };

export function ExplorePage({ page, tables, params, theme }: Props) {
  const wanted = params.get("table");
  const found = tables.find(({ name }) => name === wanted);
  const table = found ?? tables[0];
  if (!table) return <NoTables />;
  const isRetention = page === "retention";
  const question = read(params, table, isRetention);
  return (
    <>
      {wanted && !found && (
        <Problem message={`There is no table named ${wanted}. This is ${table.name}.`} />
      )}
      <Controls
        question={question}
        tables={tables}
        isRetention={isRetention}
        onChange={(change) => location.assign(link(page, write({ ...question, ...change })))}
        onTable={(name) => location.assign(link(page, { table: name }))}
      />
      {isRetention && !table.time ? (
        <Empty title="Retention needs a time column">
          <p>{printable(table.name)} has none.</p>
        </Empty>
      ) : (
        <Answer question={question} isRetention={isRetention} theme={theme} />
      )}
    </>
  );
}

function Answer(props: { question: Question; isRetention: boolean; theme: string }) {
  const { question, isRetention } = props;
  const { grain, by, live } = question;
  const sql = isRetention ? retentionSql(question) : countsSql(question);
  const result = useQuery(sql, live);
  const total = useQuery(totalSql(question), live);
  const picture = () => {
    if (result.rows.length === 0 || result.state === "running") return <NoRows result={result} />;
    if (result.state === "cut") return <Empty title="There are too many groups to draw" />;
    if (isRetention && grain !== "none") return <HeatMap rows={result.rows} grain={grain} />;
    if (grain === "none" && !by) return undefined;
    return <CountsChart question={question} rows={result.rows} theme={props.theme} />;
  };
  return (
    <>
      <Card title={<Total result={total} id={question.id} />}>{picture()}</Card>
      <div class="halves">
        <Card title="Rows" tools={<Summary result={result} name={question.table.name} />}>
          {hasRows(result) && (
            <Grid key={sql} result={result} height={8} countColumn={result.columns.length - 1} />
          )}
        </Card>
        <Card
          title="SQL"
          tools={
            <a class="button" href={link("sql", { sql })}>
              Open in the editor
            </a>
          }
        >
          <pre>{printable(sql)}</pre>
        </Card>
      </div>
    </>
  );
}

/** Counted apart from the groups, since one ID can be in several. */
function Total({ result, id }: { result: Result; id: string }) {
  const [row] = result.rows;
  return (
    <span class="total">
      <b key={row?.[0]} class={flash(row, 0)}>
        {row?.[0] ? count(row[0]) : "–"}
      </b>{" "}
      distinct values of {printable(id)}
    </span>
  );
}
