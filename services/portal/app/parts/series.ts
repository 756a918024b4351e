// Arranging a report's rows for a chart.

import type { AnyRow } from "../api/questions";
import { everyStep } from "../calendar";
import { writtenTime } from "../columns";
import { groupKeys, narrowerThan, runsOf, type View } from "../drill";
import type { Place } from "../place";
import { NONE } from "./Value";

export interface Series {
  label: string;
  values: (number | null)[];
  /** Where a click on each value leads. */
  places: (Place | undefined)[];
  isMuted?: boolean;
}

export interface Plot {
  shape: "bars" | "stacks" | "lines";
  labels: string[];
  series: Series[];
}

const MOST_BARS = 12;
const MOST_SERIES = 7;

const numberIn = (row: AnyRow | undefined, column: string) => (typeof row?.[column] === "number" ? row[column] : null);
const sumOf = (rows: AnyRow[], column: string) => rows.reduce((sum, row) => sum + (numberIn(row, column) ?? 0), 0);
const nameOf = (view: View, row: AnyRow) =>
  groupKeys(view)
    .map((key) => row[key] ?? NONE)
    .join(" ") || view.measure.label;

/** The greatest first, but for sizes, which have an order of their own. */
export function ranked(view: View, rows: AnyRow[]): AnyRow[] {
  const value = (row: AnyRow) => numberIn(row, view.measure.column) ?? -1;
  return view.over || view.by === "size" ? rows : rows.toSorted((a, b) => value(b) - value(a));
}

export function plotOf(view: View, rows: AnyRow[]): Plot {
  return view.over ? overTime(view, view.over, rows) : byGroup(view, rows.slice(0, MOST_BARS));
}

function byGroup(view: View, rows: AnyRow[]): Plot {
  const { column, label, keys } = view.measure;
  const place = (row: AnyRow) => (keys.length > 0 ? runsOf(view, row) : narrowerThan(view, row));
  const series: Series[] = [{ label, values: rows.map((row) => numberIn(row, column)), places: rows.map(place) }];
  if (view.compare) {
    const values = rows.map((row) => numberIn(row, `${column}_before`));
    series.push({ label: "Earlier period", values, places: rows.map((row) => runsOf(view, row, true)), isMuted: true });
  }
  return { shape: "bars", labels: rows.map((row) => nameOf(view, row)), series };
}

function grouped(rows: AnyRow[], keyOf: (row: AnyRow) => string): Map<string, AnyRow[]> {
  const groups = new Map<string, AnyRow[]>();
  for (const row of rows)
    groups
      .set(keyOf(row), groups.get(keyOf(row)) ?? [])
      .get(keyOf(row))
      ?.push(row);
  return groups;
}

function overTime(view: View, unit: string, all: AnyRow[]): Plot {
  const { column, addsUp } = view.measure;
  const [rows, timeOf] = [all.filter((row) => row[unit] !== null), (row: AnyRow) => String(row[unit])];
  const times = everyStep(unit, [...new Set(rows.map(timeOf))]);
  const groups = [...grouped(rows, (row) => nameOf(view, row))].map(([label, own]) => ({
    label,
    own,
    sum: sumOf(own, column),
  }));
  groups.sort((a, b) => b.sum - a.sum);
  // A stack of nothing would only take a place in the legend.
  while (addsUp && groups.length > 1 && groups.at(-1)?.sum === 0) groups.pop();

  const series = groups.slice(0, MOST_SERIES).map(({ label, own }): Series => {
    const byTime = new Map(own.map((row) => [timeOf(row), row]));
    const found = times.map((time) => byTime.get(time));
    return {
      label,
      values: found.map((row) => numberIn(row, column)),
      places: found.map((row) => row && runsOf(view, row)),
    };
  });
  if (addsUp && groups.length > MOST_SERIES) {
    const rest = grouped(
      groups.slice(MOST_SERIES).flatMap((it) => it.own),
      timeOf,
    );
    const values = times.map((time) => sumOf(rest.get(time) ?? [], column));
    series.push({ label: `${groups.length - MOST_SERIES} others`, values, places: [], isMuted: true });
  }
  const labels = unit === "hour" ? times.map((time) => writtenTime(time).slice(5, 16)) : times;
  return { shape: addsUp ? "stacks" : "lines", labels, series };
}
