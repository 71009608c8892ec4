// Counts as lines over time, or as bars.

import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  type ChartOptions,
  Filler,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from "chart.js";
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Row } from "../result/changes";
import { count, shorten } from "../text";
import { steps } from "./calendar";
import type { Grain, Question } from "./question";

Chart.register(BarController, BarElement, LineController, LineElement, PointElement);
Chart.register(CategoryScale, LinearScale, Filler, Legend, Tooltip);

/** They can be told apart on light and on dark. */
export const COLOURS = [
  "#4c6ef5",
  "#f08c00",
  "#12b886",
  "#e64980",
  "#9775fa",
  "#15aabf",
  "#94b514",
  "#a1887f",
];
const MAX_BARS = 15;
const MAX_POINTS = 5000;

type Picture = { labels: string[]; series: { label: string; data: number[] }[]; note: string };

const name = (value: string | null | undefined) => shorten(value ?? "NULL", 32) || "(empty)";

function bars(rows: Row[], measure: string): Picture {
  const top = rows.slice(0, MAX_BARS);
  return {
    labels: top.map((row) => name(row[0])),
    series: [{ label: name(measure), data: top.map((row) => Number(row[1])) }],
    note: rows.length > top.length ? `The ${top.length} largest of ${count(rows.length)}.` : "",
  };
}

function lines(rows: Row[], grain: Grain, measure: string): Picture {
  const groupOf = (row: Row) => (row.length === 3 ? row[1] : measure);
  const sizes = new Map<string | null | undefined, number>();
  for (const row of rows)
    sizes.set(groupOf(row), (sizes.get(groupOf(row)) ?? 0) + Number(row.at(-1)));
  const largest = [...sizes].sort((left, right) => right[1] - left[1]).slice(0, COLOURS.length);
  // By name, so that a live series keeps its colour when it overtakes another.
  const groups = largest.map(([group]) => group).sort();
  const counts = new Map(groups.map((group) => [group, new Map<unknown, number>()]));
  for (const row of rows) counts.get(groupOf(row))?.set(row[0], Number(row.at(-1)));

  const times = steps(
    rows.map((row) => row[0]),
    grain,
  );
  const shown = times.slice(-MAX_POINTS);
  const notes = [
    sizes.size > groups.length ? `The ${groups.length} largest of ${count(sizes.size)}.` : "",
    times.length > shown.length ? `The last ${count(shown.length)} ${grain}s.` : "",
  ];
  return {
    labels: shown.map(({ label }) => label),
    series: groups.map((group) => ({
      label: name(group),
      data: shown.map(({ value }) => counts.get(group)?.get(value) ?? 0),
    })),
    note: notes.join(" ").trim(),
  };
}

function options(canvas: HTMLElement, isBars: boolean, series: number): ChartOptions {
  const { color, borderColor, fontFamily } = getComputedStyle(canvas);
  Chart.defaults.font.family = fontFamily;
  const counts = {
    beginAtZero: true,
    grid: { color: borderColor },
    border: { display: false },
    ticks: { color, precision: 0, maxTicksLimit: 6 },
  };
  const groups = {
    grid: { display: false },
    border: { color: borderColor },
    ticks: { color, maxRotation: 0, autoSkip: !isBars, autoSkipPadding: 24 },
  };
  const labels = { color, boxWidth: 10, boxHeight: 10, useBorderRadius: true, borderRadius: 5 };
  return {
    animation: false,
    maintainAspectRatio: false,
    locale: "en",
    indexAxis: isBars ? "y" : "x",
    interaction: { mode: "index", intersect: false, axis: isBars ? "y" : "x" },
    scales: isBars ? { x: counts, y: groups } : { x: groups, y: counts },
    plugins: { legend: { display: series > 1, position: "bottom", labels } },
  };
}

export function CountsChart(props: { question: Question; rows: Row[]; theme: string }) {
  const { rows, theme } = props;
  const { grain, id } = props.question;
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart | undefined>(undefined);
  const isBars = grain === "none";
  const picture = useMemo(
    () => (grain === "none" ? bars(rows, id) : lines(rows, grain, id)),
    [rows, grain, id],
  );

  useEffect(() => {
    if (!canvas.current) return;
    const data = { datasets: [] };
    chart.current = new Chart(canvas.current, { type: isBars ? "bar" : "line", data });
    return () => chart.current?.destroy();
  }, [isBars]);

  useEffect(() => {
    if (!chart.current || !canvas.current) return;
    const { labels, series } = picture;
    const old = chart.current.data.datasets;
    const isAlone = series.length === 1 && !isBars;
    // Keeping each old object keeps a series hidden once the user has hidden it.
    const datasets = series.map((each, index) =>
      Object.assign(old.find(({ label }) => label === each.label) ?? {}, each, {
        borderColor: COLOURS[index],
        backgroundColor: `${COLOURS[index]}${isAlone ? "22" : ""}`,
        fill: isAlone,
        borderWidth: isBars ? 0 : 2,
        borderRadius: 3,
        maxBarThickness: 28,
        pointRadius: labels.length > 60 ? 0 : 2,
      }),
    );
    chart.current.data = { labels, datasets };
    chart.current.options = options(canvas.current, isBars, series.length);
    chart.current.update();
  }, [picture, isBars, theme]);

  const described = `Chart of ${picture.series.map(({ label }) => label).join(", ")}`;
  return (
    <figure>
      <div class="chart">
        <canvas ref={canvas} role="img" aria-label={described} />
      </div>
      {picture.note && <figcaption>{picture.note} The table has them all.</figcaption>}
    </figure>
  );
}
