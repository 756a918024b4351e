// What is left of some accounts' grants.

import type { Schemas } from "../api/client";
import * as questions from "../api/questions";
import { usePlace } from "../place";
import { useSite } from "../site";
import { ToChange } from "./Command";
import { accountColumn } from "./links";
import { Panel } from "./Panel";
import { Table } from "./Table";

const UNITS = new Map([
  ["cpu", "CPU hours"],
  ["gres/gpu", "GPU hours"],
  ["mem", "GiB hours"],
  ["energy", "kWh"],
]);

function Gauge({ granted, used, name }: Schemas["BudgetRow"]) {
  const levels = { low: granted * 0.8, high: granted * 0.99, optimum: 0 };
  return granted > 0 ? (
    <meter max={granted} value={used} {...levels} aria-label={`Used of ${name}`} />
  ) : (
    <span className="alarm">overdrawn</span>
  );
}

/** With no accounts, it has all that the caller may see. */
export function Budgets({ accounts }: { accounts?: string[] }) {
  const [place, { currency = "money" }] = [usePlace(), useSite().centre];
  const unitOf = ({ unit }: Schemas["BudgetRow"]) =>
    unit === "cost" ? currency : (UNITS.get(unit) ?? `${unit} hours`);
  const question = questions.budgets({ account: accounts, cluster: place.cluster, periods: "active" });
  const grant = ["budget", "grant", accounts?.length === 1 ? String(accounts) : "ACCOUNT", "cpu=HOURS"];
  const change = (
    <ToChange what="make a grant" words={[...grant, "--from", "DATE", "--to", "DATE", "--reason", "WHY"]} />
  );
  const columns = [
    accountColumn(place),
    "remaining",
    { name: "unit", show: unitOf },
    { name: "name", label: "Grant" },
    { name: "share_used", show: (row: Schemas["BudgetRow"]) => <Gauge {...row} /> },
    ...["granted", "used", "held", { name: "runs_out_on", label: "Runs out" }, "valid_until"],
  ];
  return (
    <Panel title="Balances now" question={question} ifEmpty="No grant that you may see is active." afterword={change}>
      {({ rows }) => <Table<Schemas["BudgetRow"]> label="Balances" rows={rows} columns={columns} />}
    </Panel>
  );
}
