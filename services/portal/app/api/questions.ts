// Each thing that the portal asks, with its command.

import type { Parameters, Question, Schemas } from "./client";
import type { operations } from "./schema";

type QueryOf<Name extends keyof operations> = Omit<
  NonNullable<operations[Name]["parameters"]["query"]>,
  "format" | "tz" | "now"
>;
export type ReportQuery = QueryOf<"reports_usage">;
export type RunsQuery = QueryOf<"jobs">;

/** Which columns a report has depends on what it is by. */
export type Cell = string | number | boolean | null;
export type AnyRow = Record<string, Cell | undefined>;

/** Each parameter is the option of the same name. */
function options(parameters: Parameters): string[] {
  return Object.entries(parameters).flatMap(([name, given]) => {
    const values = [given ?? []].flat();
    const lists = name === "where" || values.length === 0 ? values : [values.join(",")];
    return lists.flatMap((value) => (value.startsWith("-") ? [`--${name}=${value}`] : [`--${name}`, value]));
  });
}

function question<Row>(path: string, words: string[], parameters: Parameters = {}): Question<Row> {
  return { path, parameters, command: [...words, ...options(parameters)] };
}

const inPath = encodeURIComponent;

export const whoAmI = () => question<Schemas["CallerRow"]>("whoami", ["whoami"]);
export const centre = () => question<Schemas["CentreRow"]>("centre", ["centre", "show"]);
export const clusters = () => question<Schemas["ClusterRow"]>("clusters", ["status", "--lag"]);
export const groupings = () => question<Schemas["GroupingRow"]>("groupings", ["report", "--groupings"]);
export const corrections = () => question<Schemas["CorrectionRow"]>("corrections", ["correct", "list"]);

export const report = (name: string, query: ReportQuery) =>
  question<AnyRow>(`reports/${inPath(name)}`, ["report", name], query);

export const runs = (query: RunsQuery) => question<Schemas["RunRow"] & AnyRow>("jobs", ["jobs"], query);

export const members = (query: QueryOf<"members">) =>
  question<Schemas["MemberRow"]>("members", ["account", "members"], query);

export const budgets = (query: QueryOf<"budgets">) =>
  question<Schemas["BudgetRow"]>("budgets", ["budget", "list", "--long"], query);

export const invoices = (month: string, query: QueryOf<"invoices_month">) =>
  question<Schemas["InvoiceRow"]>(`invoices/${inPath(month)}`, ["invoice", month], query);

export const doubts = (month: string, cluster: string) =>
  question<Schemas["DoubtRow"]>(`statements/${inPath(month)}/doubts`, ["statement", month, "--doubts"], { cluster });

export const causes = (query: QueryOf<"findings_causes">) =>
  question<Schemas["CauseRow"]>("findings/causes", ["findings", "--causes"], query);

export const findings = (query: QueryOf<"findings">) =>
  question<Schemas["FindingRow"]>("findings", ["findings", "--each"], query);

export const explanation = (job: string, cluster?: string) =>
  question<string>(`jobs/${inPath(job)}/explanation`, ["explain", job], { cluster });

export const timeline = (job: string, cluster?: string) =>
  question<Schemas["TimelineRow"]>(`jobs/${inPath(job)}`, ["explain", job, "--format", "table"], { cluster });

export function shares(cluster?: string): Question<Schemas["ShareRow"]> {
  return { path: "shares", parameters: { cluster }, command: ["sshare", "-a", "-M", cluster ?? "all"] };
}

export function search(text: string): Question<Schemas["MatchRow"]> {
  return {
    path: "search",
    parameters: { q: text },
    command: ["search", ...(text.startsWith("-") ? ["--"] : []), text],
  };
}
