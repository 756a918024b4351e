// What the search box has found.

import type { Schemas } from "../api/client";
import * as questions from "../api/questions";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Table } from "../parts/Table";
import { beside, usePlace } from "../place";

type Match = Schemas["MatchRow"];

export function Search() {
  const place = usePlace();
  const text = place.q ?? "";
  const pageOf = ({ kind, cluster, name }: Match) =>
    beside(
      place,
      kind === "job" ? { page: kind, cluster, job: name } : { page: kind, cluster: undefined, [kind]: [name] },
    );
  const none = "Nothing that you may see matches. A job's id is written as 7, 25_3, 33+1 or 7.batch.";
  return (
    <Page title={`Search for ${text}`} isDated={false}>
      <Panel title="Jobs, users and accounts" question={questions.search(text)} ifEmpty={none}>
        {({ rows }) => {
          const ofJobs = rows.some((it) => it.kind === "job")
            ? ["user_name", "account", { name: "runs", missing: "–" }, "submitted_at"]
            : [];
          const columns = [{ name: "name", link: pageOf }, "kind", "cluster", "title", ...ofJobs];
          return <Table<Match> label="Matches" rows={rows} columns={columns} firstRows={100} />;
        }}
      </Panel>
    </Page>
  );
}
