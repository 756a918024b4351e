// Every finding of one cause, each with its job.

import * as questions from "../api/questions";
import { ToChange } from "../parts/Command";
import { jobColumn } from "../parts/links";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Prose } from "../parts/Prose";
import { Table } from "../parts/Table";
import { usePlace } from "../place";

export function Findings() {
  const place = usePlace();
  const question = questions.findings({
    kind: place.kind ? [place.kind] : [],
    cluster: place.cluster,
    cause: place.cause,
  });
  const columns = [
    jobColumn(place),
    "cluster",
    "step",
    "node",
    "occurred_at",
    { name: "message", wraps: true },
    { name: "effect", wraps: true },
  ];
  const acknowledge = [...question.command.filter((it) => it !== "--each"), "--acknowledge", "--reason", "WHY"];
  return (
    <Page title={place.kind ? `Findings: ${place.kind}` : "Findings"} isDated={false}>
      <Panel title={place.cause ?? "Open findings"} question={question} ifEmpty="No open finding is like this." isLead>
        {({ rows }) => (
          <>
            {place.kind && (
              <p>
                <Prose text={rows[0]?.remedy ?? ""} />
              </p>
            )}
            <Table label="Findings" rows={rows} columns={columns} firstRows={100} />
            <ToChange what="mark them as seen" words={acknowledge} />
          </>
        )}
      </Panel>
    </Page>
  );
}
