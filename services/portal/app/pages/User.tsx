// A user's page: their jobs, what those cost and left unused, their balances and their fair-share.

import * as questions from "../api/questions";
import { unitFor } from "../calendar";
import { measure } from "../measures";
import { Budgets } from "../parts/Budgets";
import { Awaited } from "../parts/Failure";
import { accountColumn } from "../parts/links";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Report, Tile } from "../parts/Report";
import { RunList } from "../parts/RunList";
import { Table } from "../parts/Table";
import { Waste } from "../parts/Waste";
import { Link, usePlace } from "../place";
import { placeOf, useAnswer, useSelection, useSite } from "../site";

const TILES = ["usage.jobs", "usage.cpu_hours", "usage.cost", "efficiency.cpu_efficiency"];

export function User() {
  const [place, { caller, seesAll }] = [usePlace(), useSite()];
  const login = place.user?.[0] ?? caller.user_name;
  const [selection, isOwn] = [{ ...useSelection(), user: [login] }, login === caller.user_name];
  const memberships = useAnswer(questions.members({ user: [login], cluster: place.cluster }));
  const everyRun = <Link to={placeOf(selection, { page: "runs" })}>All runs</Link>;
  return (
    <Page title={isOwn ? "My jobs" : `User ${login}`} isOwn={isOwn}>
      {TILES.map((id) => (
        <Tile key={id} view={{ measure: measure(id), selection }} />
      ))}
      <Report view={{ measure: measure("usage.cpu_hours"), selection, by: "account", over: unitFor(selection) }} />
      <Waste selection={selection} />
      <Panel
        title="Latest runs"
        question={questions.runs({ ...selection, limit: "10" })}
        ifEmpty="No job waited or ran in this period."
        controls={everyRun}
      >
        {(answer) => <RunList answer={answer} figures={["cpu_hours", "cost", "cpu_efficiency"]} />}
      </Panel>
      {isOwn && !seesAll ? (
        <Budgets />
      ) : (
        <Awaited asked={memberships}>
          {({ rows }) => rows.length > 0 && <Budgets accounts={[...new Set(rows.map((it) => it.account))]} />}
        </Awaited>
      )}
      <FairShare login={login} />
    </Page>
  );
}

function FairShare({ login }: { login: string }) {
  const [place, none] = [usePlace(), "This user has no association that you may see."];
  const columns = ["cluster", accountColumn(place), "fair_share", "norm_shares", "effective_usage", "partition"];
  return (
    <Panel title="Fair-share now" question={questions.shares(place.cluster)} ifEmpty={none}>
      {({ rows }) => {
        const own = rows.filter((it) => it.user_name === login);
        return own.length > 0 ? (
          <Table label="Fair-share" rows={own} columns={columns} />
        ) : (
          <p className="empty">{none}</p>
        );
      }}
    </Panel>
  );
}
