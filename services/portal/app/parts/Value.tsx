// One value of an answer. A number keeps its exact form beside the one that is shown.

import type { Cell } from "../api/questions";
import { describe, writtenNumber, writtenTime } from "../columns";
import { useSite } from "../site";
import { Prose } from "./Prose";

export const NONE = "(none)";

export function Value({ column, value, missing }: { column: string; value?: Cell; missing?: string }) {
  const [[, kind], { currency }] = [describe(column), useSite().centre];
  if (value === null || value === undefined) {
    const isFigure = !["text", "time", "change"].includes(kind);
    return <span className="faint">{missing ?? (isFigure ? "unknown" : "–")}</span>;
  }
  if (typeof value === "number") {
    return (
      <data value={value} title={String(value)}>
        {writtenNumber(value, kind, currency)}
      </data>
    );
  }
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (column === "remedy") return <Prose text={value} />;
  return kind === "time" ? <time dateTime={value}>{writtenTime(value)}</time> : <bdi>{value}</bdi>;
}
