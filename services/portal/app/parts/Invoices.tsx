// Some accounts' invoices for one month.

import { queryString, type Schemas } from "../api/client";
import * as questions from "../api/questions";
import { addMonths, monthOf } from "../calendar";
import { go, usePlace } from "../place";
import { useSite } from "../site";
import { Choice } from "./Choice";
import { Panel } from "./Panel";
import { Table } from "./Table";

type Invoice = Schemas["InvoiceRow"];

const pathOf = ({ month, account }: Invoice) => `v1/invoices/${month}/${encodeURIComponent(account ?? "")}`;

function Document(invoice: Invoice) {
  const query = queryString({ cluster: invoice.clusters.split(" ")[0] });
  return <a href={`${pathOf(invoice)}?${query}`}>{invoice.number ?? "Draft"}</a>;
}

/** The statement's lines, which add up to the invoice before it is rounded. */
function Jobs({ month, account, clusters }: Invoice) {
  const cluster = clusters.includes(" ") ? undefined : clusters;
  const query = queryString({ account, cluster, tz: useSite().zone, format: "csv" });
  return (
    <a href={`v1/statements/${month}/jobs?${query}`} download={`${account} ${month}.csv`}>
      CSV
    </a>
  );
}

export function Invoices({ accounts }: { accounts: string[] }) {
  const [place, { clusters, lastDay }] = [usePlace(), useSite()];
  const firstDay = clusters.map((it) => it.first_day ?? lastDay).sort()[0] ?? lastDay;
  const months = [monthOf(lastDay)];
  for (let day = lastDay; monthOf(day) > monthOf(firstDay); months.push(monthOf(day))) day = addMonths(day, -1);
  const month =
    place.month ??
    clusters
      .flatMap((it) => it.closed_through ?? [])
      .sort()
      .at(-1) ??
    monthOf(lastDay);
  const picker = (
    <Choice
      label="Month"
      value={month}
      options={months.map((it) => [it, it])}
      onChoose={(month) => go({ ...place, month })}
    />
  );
  const question = questions.invoices(month, { account: accounts, cluster: place.cluster });
  const document = { name: "number", label: "Invoice", show: (row: Invoice) => <Document {...row} /> };
  const jobs = { name: "its_jobs", show: (row: Invoice) => <Jobs {...row} /> };
  return (
    <Panel
      title="Invoices"
      size="half"
      question={question}
      ifEmpty="The account itself has no invoice for this month that you may see."
      controls={picker}
    >
      {({ rows }) => (
        <Table label="Invoices" rows={rows} columns={[document, "account", "status", "issued_on", "total", jobs]} />
      )}
    </Panel>
  );
}
