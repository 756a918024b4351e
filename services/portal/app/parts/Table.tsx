// An answer's rows. A long table shows its first ones, and more on request.

import { type ReactNode, useState } from "react";
import type { AnyRow } from "../api/questions";
import { describe } from "../columns";
import { Link, type Place } from "../place";
import { Value } from "./Value";

export interface Column<Row> {
  name: string;
  label?: string;
  /** What stands for a value that the row lacks. */
  missing?: string;
  /** Whether its text may take several lines. */
  wraps?: boolean;
  link?: (row: Row) => Place | undefined;
  /** Takes the place of the value. */
  show?: (row: Row) => ReactNode;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: (string | Column<Row>)[];
  firstRows?: number;
  /** The column that the server has sorted by, with - before it for the greatest first. */
  sort?: { by: string; placeFor: (sort: string) => Place };
}

const isNumeric = (name: string) => !["text", "time"].includes(describe(name)[1]);

export function Table<Row extends AnyRow>({ label, rows, columns: given, firstRows = 10, sort }: Props<Row>) {
  const [count, setCount] = useState(firstRows);
  const columns = given.map((it): Column<Row> => (typeof it === "string" ? { name: it } : it));
  const more = Math.min(rows.length - count, 500);
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard scrolls only what has the focus */}
      <section className="scrolls" aria-label={`Table: ${label}`} tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map((column) => (
                <Heading key={column.name} {...column} sort={sort} />
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, count).map((row, at) => (
              <tr key={at}>
                {columns.map(({ name, missing, wraps, link, show }) => {
                  const [to, value] = [
                    link?.(row),
                    show?.(row) ?? <Value column={name} value={row[name]} missing={missing} />,
                  ];
                  return (
                    <td
                      key={name}
                      data-column={name}
                      className={isNumeric(name) ? "number" : wraps ? "wraps" : undefined}
                    >
                      {to ? <Link to={to}>{value}</Link> : value}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      {more > 0 && (
        <button type="button" className="more" onClick={() => setCount(count + more)}>
          Show {more} more, of {rows.length.toLocaleString()}
        </button>
      )}
    </>
  );
}

function Heading({ name, label, sort }: { name: string; label?: string; sort: Props<never>["sort"] }) {
  const text = label ?? describe(name)[0];
  const direction = ({ [name]: "ascending", [`-${name}`]: "descending" } as const)[sort?.by ?? ""];
  const isGreatestFirst = direction ? direction === "ascending" : describe(name)[1] !== "text";
  return (
    <th scope="col" className={isNumeric(name) ? "number" : undefined} aria-sort={direction}>
      {sort ? <Link to={sort.placeFor(isGreatestFirst ? `-${name}` : name)}>{text}</Link> : text}
    </th>
  );
}
