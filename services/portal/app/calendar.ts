// Dates as text. The server alone knows at which instant a cluster's day begins.

/** It includes `from` and excludes `to`. With neither, it is all time. */
export interface Period {
  from?: string;
  to?: string;
}

const DAY_MS = 86_400_000;

export const isDate = (text: string): boolean => /^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text));

export function addDays(day: string, days: number): string {
  return new Date(Date.parse(day.slice(0, 10)) + days * DAY_MS).toISOString().slice(0, 10);
}

/** The first day of a later or an earlier month. */
export function addMonths(day: string, months: number): string {
  const first = Date.UTC(Number(day.slice(0, 4)), Number(day.slice(5, 7)) - 1 + months);
  return new Date(first).toISOString().slice(0, 10);
}

export const monthOf = (day: string): string => day.slice(0, 7);

export const UNITS = ["hour", "day", "month", "quarter", "year"];

/** The whole of a report's row, such as the quarter 2025-Q1. */
function spanOf(unit: string, name: string): Required<Period> {
  const months = (from: string, count: number) => ({ from, to: addMonths(from, count) });
  switch (unit) {
    case "hour": {
      const clock = new Date(Date.parse(`${name.slice(0, 19)}Z`) + DAY_MS / 24).toISOString();
      return { from: name, to: clock.slice(0, 19) + name.slice(19) };
    }
    case "day":
      return { from: name, to: addDays(name, 1) };
    case "month":
      return months(`${name}-01`, 1);
    case "quarter":
      return months(addMonths(`${name.slice(0, 4)}-01`, (Number(name.at(-1)) - 1) * 3), 3);
    default:
      return months(`${name}-01-01`, 12);
  }
}

/** The part of a report's row that lies within its period. */
export function within(period: Period, unit: string, name: string): Period {
  const { from, to } = spanOf(unit, name);
  return {
    from: period.from && period.from > from ? period.from : from,
    to: period.to && period.to < to ? period.to : to,
  };
}

/** Each day or month from one to another, so that a chart has those in which nothing ran. */
export function everyStep(unit: string, names: string[]): string[] {
  const [first, last] = [names[0], names.at(-1)];
  if (!first || !last || !["day", "month"].includes(unit)) return names;
  const steps = [first];
  for (let name = first; name < last; steps.push(name)) name = spanOf(unit, name).to.slice(0, first.length);
  return steps;
}

/** One that gives a chart a readable number of bars. */
export function unitFor({ from, to }: Period): string {
  const days = from && to ? (Date.parse(to) - Date.parse(from)) / DAY_MS : Number.NaN;
  if (days <= 2) return "hour";
  return days <= 125 ? "day" : "month";
}

export function presets(today: string): [string, Required<Period>][] {
  const [to, month] = [addDays(today, 1), addMonths(today, 0)];
  const quarter = addMonths(today, -((Number(today.slice(5, 7)) - 1) % 3));
  return [
    ["Last 7 days", { from: addDays(to, -7), to }],
    ["Last 30 days", { from: addDays(to, -30), to }],
    ["Last 90 days", { from: addDays(to, -90), to }],
    ["This month", { from: month, to }],
    ["Last month", { from: addMonths(month, -1), to: month }],
    ["Last quarter", { from: addMonths(quarter, -3), to: quarter }],
    ["Last 12 months", { from: addMonths(month, -11), to }],
  ];
}
