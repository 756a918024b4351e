// An operator's page: whether the ledger is current and complete, and what keeps a month from closing.

import type { Schemas } from "../api/client";
import * as questions from "../api/questions";
import { addMonths, monthOf } from "../calendar";
import { ToChange } from "../parts/Command";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Table } from "../parts/Table";
import { usePlace } from "../place";
import { useSite } from "../site";

export function Operations() {
  const [{ cluster }, { clusters }] = [usePlace(), useSite()];
  const state = [
    ...["cluster", "release", "timezone", "newest_event", "age_s", { name: "lag_messages", missing: "–" }],
    ...[
      { name: "proved_to", missing: "not proved" },
      { name: "closed_through", missing: "none" },
    ],
  ];
  const count = {
    name: "findings",
    link: ({ kind, cluster, cause }: Schemas["CauseRow"]) => ({ page: "findings", kind, cluster, cause }),
  };
  const causes = [count, "kind", "cluster", { name: "cause", wraps: true }, "last_at", { name: "remedy", wraps: true }];
  const corrections = [
    "issued",
    "author",
    { name: "correction", wraps: true },
    { name: "reason", wraps: true },
    "state",
    "id",
  ];
  return (
    <Page title="Operations" isDated={false}>
      <Panel title="Clusters" question={questions.clusters()} ifEmpty="The ledger has no cluster.">
        {({ rows }) => <Table label="Clusters" rows={rows} columns={state} firstRows={50} />}
      </Panel>
      {clusters.map((it) => (
        <Closing key={it.cluster} {...it} />
      ))}
      <Panel title="Open findings" question={questions.causes({ cluster })} ifEmpty="There is no open finding.">
        {({ rows }) => <Table<Schemas["CauseRow"]> label="Open findings" rows={rows} columns={causes} />}
      </Panel>
      <Panel title="Latest corrections" question={questions.corrections()} ifEmpty="There is no correction.">
        {({ rows }) => <Table label="Corrections" rows={rows.toReversed()} columns={corrections} firstRows={5} />}
      </Panel>
    </Page>
  );
}

function Closing({ cluster, closed_through }: Schemas["ClusterRow"]) {
  const { today } = useSite();
  const month = monthOf(closed_through ? addMonths(closed_through, 1) : addMonths(today, -1));
  const title = `Closing ${month} on ${cluster}`;
  if (month >= monthOf(today)) {
    return (
      <article className="panel half" aria-label={title}>
        <h2>{title}</h2>
        <p className="empty">That month has not ended. The one before it is closed.</p>
      </article>
    );
  }
  const close = <ToChange what="close it" words={["close", month, "--cluster", cluster]} />;
  const columns = ["code", { name: "doubt", wraps: true }, { name: "remedy", wraps: true }];
  return (
    <Panel
      title={title}
      size="half"
      question={questions.doubts(month, cluster)}
      ifEmpty="Nothing keeps it from closing."
      afterword={close}
    >
      {({ rows }) => <Table label={title} rows={rows} columns={columns} />}
    </Panel>
  );
}
