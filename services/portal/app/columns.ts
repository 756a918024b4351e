// What the API's columns are called for people, and how their values are written.

export type Kind = "text" | "count" | "decimal" | "money" | "share" | "change" | "seconds" | "time" | "factor";

const KNOWN: Record<string, [label: string, kind: Kind]> = {
  jobs: ["Jobs", "count"],
  users: ["Active users", "count"],
  accounts: ["Active accounts", "count"],
  cpu_hours: ["CPU hours", "decimal"],
  gpu_hours: ["GPU hours", "decimal"],
  unused_cpu_hours: ["Unused CPU hours", "decimal"],
  unused_gib_hours: ["Unused GiB hours", "decimal"],
  unused_gpu_hours: ["Unused GPU hours", "decimal"],
  energy_kwh: ["Energy, kWh", "decimal"],
  cost: ["Cost", "money"],
  total: ["Total", "money"],
  utilization: ["Utilization", "share"],
  efficiency: ["Efficiency", "share"],
  cpu_efficiency: ["CPU efficiency", "share"],
  memory_efficiency: ["Memory efficiency", "share"],
  gpu_efficiency: ["GPU efficiency", "share"],
  waited_s: ["Wait", "seconds"],
  median_wait_s: ["Median wait", "seconds"],
  p95_wait_s: ["Wait, 95th percentile", "seconds"],
  mean_wait_s: ["Mean wait", "seconds"],
  longest_wait_s: ["Longest wait", "seconds"],
  expansion_factor: ["Expansion factor", "decimal"],
  age_s: ["Behind by", "seconds"],
  lag_messages: ["Unread messages", "count"],
  cpus: ["CPUs", "count"],
  gpus: ["GPUs", "count"],
  findings: ["Findings", "count"],
  runs: ["Runs", "count"],
  granted: ["Granted", "decimal"],
  used: ["Used", "decimal"],
  held: ["Held", "decimal"],
  remaining: ["Remaining", "decimal"],
  fair_share: ["Fair-share", "factor"],
  norm_shares: ["Share", "factor"],
  effective_usage: ["Effective usage", "factor"],
  submitted_at: ["Submitted", "time"],
  started_at: ["Started", "time"],
  ended_at: ["Ended", "time"],
  held_until: ["Until", "time"],
  occurred_at: ["At", "time"],
  last_at: ["Latest", "time"],
  hour: ["Hour", "time"],
  newest_event: ["Newest record", "time"],
  proved_to: ["Proved to", "time"],
  valid_until: ["Ends", "time"],
  issued: ["Issued", "time"],
  user_name: ["User", "text"],
  node_list: ["Nodes", "text"],
  qos: ["QOS", "text"],
  pi: ["PI", "text"],
  tres: ["TRES", "text"],
  wckey: ["WCKey", "text"],
  size: ["Size, up to CPUs", "text"],
};

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function describe(column: string): [label: string, kind: Kind] {
  const [, figure, side] = column.match(/^(.+)_(before|change)$/) ?? [];
  if (figure) return side === "before" ? ["Earlier period", describe(figure)[1]] : ["Change", "change"];
  const known = Object.hasOwn(KNOWN, column) ? KNOWN[column] : undefined;
  return known ?? [capitalized(column.replace(/[_.]/g, " ")), column.endsWith("_hours") ? "decimal" : "text"];
}

export const labelOf = (column: string): string => describe(column)[0];

/** For the middle of a sentence. */
export const wordFor = (column: string): string => labelOf(column).replace(/^[A-Z][a-z]/, (it) => it.toLowerCase());

const decimals = (count: number) => ({ minimumFractionDigits: count, maximumFractionDigits: count });
const formats = new Map<string, Intl.NumberFormat>();

function formatOf(kind: Kind, currency?: string): Intl.NumberFormatOptions {
  switch (kind) {
    case "money":
      return currency ? { style: "currency", currency } : decimals(2);
    case "share":
      return { style: "percent", ...decimals(1) };
    case "change":
      return { style: "percent", signDisplay: "exceptZero", ...decimals(1) };
    case "factor":
      return decimals(6);
    default:
      return decimals(kind === "count" ? 0 : 2);
  }
}

function duration(exact: number): string {
  const seconds = Math.round(Math.abs(exact));
  const parts = [
    `${Math.floor(seconds / 86_400)} d`,
    `${Math.floor(seconds / 3600) % 24} h`,
    `${Math.floor(seconds / 60) % 60} min`,
    `${seconds % 60} s`,
  ];
  return (exact < 0 ? "-" : "") + (parts.filter((it) => !it.startsWith("0")).join(" ") || "0 s");
}

export function writtenNumber(value: number, kind: Kind, currency?: string): string {
  if (kind === "seconds") return duration(value);
  if (kind === "text") return String(value);
  const key = `${kind} ${currency}`;
  const format = formats.get(key) ?? new Intl.NumberFormat(undefined, formatOf(kind, currency));
  formats.set(key, format);
  return format.format(value);
}

/** The API gives it on the clocks that were asked for, so its offset is only cut off. */
export const writtenTime = (time: string): string => time.slice(0, 19).replace("T", " ");
