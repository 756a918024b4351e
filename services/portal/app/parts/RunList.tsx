// One page of runs.

import type { Answer } from "../api/client";
import type { AnyRow } from "../api/questions";
import { Link, usePlace } from "../place";
import { useSite } from "../site";
import { accountColumn, jobColumn, userColumn } from "./links";
import { type Column, Table } from "./Table";

interface Props {
  answer: Answer<AnyRow>;
  figures: string[];
  /** Set if the address holds the list's order and page. */
  sortedBy?: string;
}

export function RunList({ answer: { rows, next }, figures, sortedBy }: Props) {
  const [place, { clusters }] = [usePlace(), useSite()];
  const present = figures.filter((name) => name in (rows[0] ?? {}));
  const figure = (name: string): Column<AnyRow> =>
    name === "longest_wait_s" ? { name, label: "Wait" } : { name, missing: name === "waited_s" ? "–" : undefined };
  const columns = [
    jobColumn(place),
    ...present.map(figure),
    ...(rows.some((row) => row.is_refunded) ? [{ name: "is_refunded", label: "Refunded" }] : []),
    ...(rows.some((row) => row.run !== 1) ? ["run"] : []),
    ...["state", "name", userColumn(place), accountColumn(place)],
    ...(clusters.length > 1 ? ["cluster"] : []),
    ...["partition", { name: "cpus", missing: "–" }, { name: "gpus", missing: "–" }, "started_at", "ended_at"],
  ];
  const sort = sortedBy
    ? { by: sortedBy, placeFor: (sort: string) => ({ ...place, sort, after: undefined }) }
    : undefined;
  return (
    <>
      <Table label="Runs" rows={rows} columns={columns} firstRows={rows.length} sort={sort} />
      {sortedBy && (place.after || next) && (
        <nav className="pages" aria-label="Pages of runs">
          {place.after && <Link to={{ ...place, after: undefined }}>First page</Link>}
          {next && <Link to={{ ...place, after: next }}>Next page</Link>}
        </nav>
      )}
    </>
  );
}
