// A view of a report: as one figure, or as a chart with its table. Each figure leads to its runs.

import { useMemo } from "react";
import type { AnyRow } from "../api/questions";
import { describe, wordFor } from "../columns";
import { exploring, groupKeys, narrowerThan, questionOf, runsOf, type View } from "../drill";
import { Link } from "../place";
import { Chart } from "./Chart";
import { Panel } from "./Panel";
import { plotOf, ranked } from "./series";
import { type Column, Table } from "./Table";
import { NONE, Value } from "./Value";

export const NOTHING_RAN = "Nothing that this counts ran in this period.";
const NO_PRICES = "The ledger has no prices.";

const comparable = (view: View): View =>
  view.selection.from && view.selection.to ? view : { ...view, compare: undefined };

export function Tile({ view: given }: { view: View }) {
  const view = comparable(given);
  const { label, column } = view.measure;
  return (
    <Panel title={label} size="tile" question={questionOf(view)} ifEmpty="None in this period." hasCsv={false}>
      {({ rows: [row = {}] }) =>
        column in row ? (
          <>
            <p className="figure" data-column={column}>
              <Link to={runsOf(view, row)}>
                <Value column={column} value={row[column]} />
              </Link>
            </p>
            {column === "cost" && <p className="faint">of jobs, and not as invoiced</p>}
            {typeof row[`${column}_change`] === "number" && (
              <p className="faint" data-column={`${column}_change`}>
                <Value column={`${column}_change`} value={row[`${column}_change`]} /> on the period before
              </p>
            )}
          </>
        ) : (
          <p className="empty">{NO_PRICES}</p>
        )
      }
    </Panel>
  );
}

export function titleOf({ measure, by, over }: View): string {
  const groupings = [over ?? [], by ?? []].flat().map(wordFor);
  return groupings.length > 0 ? `${measure.label} by ${groupings.join(" and ")}` : measure.label;
}

interface Props {
  view: View;
  /** Follows the title. */
  remark?: string;
  size?: "half" | "whole";
  /** Whether it is what the page is about. */
  isLead?: boolean;
}

export function Report({ view: given, remark = "", size = "half", isLead }: Props) {
  const view = comparable(given);
  const explore = isLead ? undefined : exploring(view);
  return (
    <Panel
      title={titleOf(view) + remark}
      question={questionOf(view)}
      ifEmpty={NOTHING_RAN}
      {...{ size, isLead, explore }}
    >
      {({ rows }) =>
        view.measure.column in (rows[0] ?? {}) ? (
          <Figures {...{ view, rows, isLead }} />
        ) : (
          <p className="empty">{NO_PRICES}</p>
        )
      }
    </Panel>
  );
}

function Figures({ view, rows: given, isLead }: Props & { rows: AnyRow[] }) {
  const [{ column, label }, title] = [view.measure, titleOf(view)];
  // A view is made anew at each render, and its place says if it has changed.
  const [rows, plot] = useMemo(() => {
    const rows = ranked(view, given);
    return [rows, plotOf(view, rows)];
  }, [given, JSON.stringify(exploring(view))]);
  const key = (name: string): Column<AnyRow> => ({
    name,
    missing: NONE,
    link: (row) => (name === view.by ? narrowerThan(view, row) : undefined),
  });
  const columns: Column<AnyRow>[] = [
    ...[view.over ?? [], groupKeys(view)].flat().map(key),
    { name: column, label, link: (row) => runsOf(view, row) },
    ...(view.compare
      ? [{ name: `${column}_before`, link: (row: AnyRow) => runsOf(view, row, true) }, { name: `${column}_change` }]
      : []),
  ];
  const table = <Table label={title} rows={rows} columns={columns} firstRows={isLead ? 50 : 10} />;
  return (
    <>
      {(view.over || groupKeys(view).length > 0) && <Chart plot={plot} kind={describe(column)[1]} label={title} />}
      {isLead ? (
        table
      ) : (
        <details>
          <summary>Table</summary>
          {table}
        </details>
      )}
    </>
  );
}
