// Where a click on a report's row leads: to a narrower view, or to its runs.

import type { AnyRow } from "./api/questions";
import * as questions from "./api/questions";
import { UNITS, within } from "./calendar";
import type { Measure } from "./measures";
import type { Place } from "./place";
import { placeOf, type Selection } from "./site";

/** One measure of some usage, perhaps by a grouping, over time, or beside an earlier period. */
export interface View {
  measure: Measure;
  selection: Selection;
  by?: string;
  over?: string;
  compare?: string;
}

/** Each cluster numbers its own jobs. */
const groupings = (by?: string): string[] => (by === "job" ? ["cluster", by] : [by ?? []].flat());

/** Those that say what a row is about, but for time. */
export const groupKeys = ({ by, measure }: View): string[] => [...groupings(by), ...measure.keys];

export function questionOf({ measure, selection, by, over, compare }: View) {
  const where = [...(selection.where ?? []), ...measure.where];
  return questions.report(measure.report, { ...selection, where, by: [over ?? [], groupings(by)].flat(), compare });
}

export function exploring({ measure, selection, by, over, compare }: View): Place {
  return placeOf(selection, { page: "explore", measure: measure.id, by, over, compare });
}

/** Just what a row has for one of its keys. */
function narrowed(selection: Selection, row: AnyRow, key: string): Selection {
  const value = String(row[key] ?? "");
  if (UNITS.includes(key)) return value ? { ...selection, ...within(selection, key, value) } : selection;
  const others = (selection.where ?? []).filter((it) => !it.startsWith(`${key}=`));
  return { ...selection, where: [...others, `${key}=${value}`] };
}

export function runsOf(view: View, row: AnyRow, isEarlier = false): Place {
  const selection = [groupKeys(view), view.over ?? []]
    .flat()
    .reduce((it, key) => narrowed(it, row, key), view.selection);
  return placeOf(selection, { page: "runs", measure: view.measure.id, earlier: isEarlier ? view.compare : undefined });
}

/** From any grouping to accounts, then to users, and last to runs. */
export function narrowerThan(view: View, row: AnyRow): Place {
  const selection = view.by ? narrowed(view.selection, row, view.by) : view.selection;
  const isFixed = (key: string) => selection.where?.filter((it) => it.startsWith(`${key}=`)).length === 1;
  const isOneUser = isFixed("user") || selection.user?.length === 1;
  if (!view.by || view.by === "job" || isOneUser) return runsOf({ ...view, over: undefined }, row);
  return exploring({ ...view, selection, by: isFixed("account") ? "user" : "account" });
}
