// A PI's page: their accounts, with members, budgets and invoices.

import type { Schemas } from "../api/client";
import * as questions from "../api/questions";
import { unitFor } from "../calendar";
import { measure } from "../measures";
import { Budgets } from "../parts/Budgets";
import { Invoices } from "../parts/Invoices";
import { accountColumn, userColumn } from "../parts/links";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Report, Tile } from "../parts/Report";
import { Table } from "../parts/Table";
import { Waste } from "../parts/Waste";
import { usePlace } from "../place";
import { useSelection, useSite } from "../site";

const TILES = ["usage.cpu_hours", "usage.gpu_hours", "usage.cost", "efficiency.cpu_efficiency"];

export function Account() {
  const [place, { led }] = [usePlace(), useSite()];
  const accounts = place.account ?? led;
  const selection = { ...useSelection(), account: accounts };
  const hours = { measure: measure("usage.cpu_hours"), selection };
  if (accounts.length === 0) {
    return (
      <Page title="My accounts" isDated={false}>
        <p className="empty">You are not the PI or a coordinator of any account.</p>
      </Page>
    );
  }
  return (
    <Page
      title={place.account ? `Account ${accounts.join(", ")}` : "My accounts"}
      isOwn={accounts.every((it) => led.includes(it))}
    >
      {TILES.map((id) => (
        <Tile key={id} view={{ measure: measure(id), selection, compare: "previous" }} />
      ))}
      <Report view={{ ...hours, by: "account", over: unitFor(selection) }} />
      <Report view={{ ...hours, by: "user" }} />
      <Budgets accounts={accounts} />
      <Invoices accounts={accounts} />
      <Waste selection={selection} />
      <Members accounts={accounts} />
    </Page>
  );
}

/** One row for each user of an account, with all their roles and clusters. */
function merged(rows: Schemas["MemberRow"][]): Schemas["MemberRow"][] {
  const byMember = new Map<string, Schemas["MemberRow"]>();
  const joined = (list: string | undefined, item: string) =>
    [...new Set([...(list?.split(", ") ?? []), item])].join(", ");
  for (const row of rows) {
    const key = `${row.account} ${row.user_name}`;
    const earlier = byMember.get(key);
    const role = joined(earlier?.role, row.role === "pi" ? "PI" : row.role);
    byMember.set(key, { ...row, role, cluster: joined(earlier?.cluster, row.cluster) });
  }
  return [...byMember.values()];
}

function Members({ accounts }: { accounts: string[] }) {
  const place = usePlace();
  const columns = [userColumn(place), accountColumn(place), "role", "cluster", "full_name"];
  const question = questions.members({ account: accounts, cluster: place.cluster });
  return (
    <Panel title="Members" question={question} ifEmpty="The account itself has no member that you may see.">
      {({ rows }) => (
        <Table
          label="Members"
          rows={merged(rows)}
          columns={rows.some((it) => it.full_name) ? columns : columns.slice(0, -1)}
        />
      )}
    </Panel>
  );
}
