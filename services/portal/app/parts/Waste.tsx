// The runs that left the most unused.

import * as questions from "../api/questions";
import { usePlace } from "../place";
import type { Selection } from "../site";
import { jobColumn, userColumn } from "./links";
import { Panel } from "./Panel";
import { Table } from "./Table";

export function Waste({ selection }: { selection: Selection }) {
  const [place, title] = [usePlace(), "Runs that left the most unused"];
  return (
    <Panel
      title={title}
      size="half"
      question={questions.report("waste", selection)}
      ifEmpty="No run of this period was measured."
    >
      {({ rows }) => {
        const cost = "cost" in (rows[0] ?? {}) ? [{ name: "cost", label: "Unused cost" }] : [];
        const columns = [
          jobColumn(place),
          "resource",
          "unused_hours",
          "efficiency",
          ...cost,
          userColumn(place),
          "cluster",
        ];
        return <Table label={title} rows={rows} columns={columns} firstRows={6} />;
      }}
    </Panel>
  );
}
