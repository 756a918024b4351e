// The columns that name a job, a user or an account, each of which has a page.

import type { AnyRow } from "../api/questions";
import { beside, type Place } from "../place";
import type { Column } from "./Table";

export function jobColumn(place: Place, name = "job"): Column<AnyRow> {
  const page = (row: AnyRow) => beside(place, { page: "job", job: String(row[name]), cluster: String(row.cluster) });
  return { name, label: "Job", link: (row) => (row[name] ? page(row) : undefined) };
}

export function userColumn(place: Place): Column<AnyRow> {
  const page = (row: AnyRow) => beside(place, { page: "user", user: [String(row.user_name)] });
  return { name: "user_name", link: (row) => (row.user_name ? page(row) : undefined) };
}

export function accountColumn(place: Place): Column<AnyRow> {
  const page = (row: AnyRow) => beside(place, { page: "account", account: [String(row.account)] });
  return { name: "account", link: (row) => (row.account ? page(row) : undefined) };
}
