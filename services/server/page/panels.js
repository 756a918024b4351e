// Each panel gives the content of the section that has its name.

import { COLOURS, GREY, bars, stackedOverTime } from "./charts.js";
import { brief, clock, duration, element, exact, factor, faint, heading, links, nothing, percent, table } from "./elements.js";

const STALE_S = 900;
const MEASURES = { cpu: "CPU", gpu: "GPU", node: "Node", billing: "Billing" };

const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const sumsBy = (rows, keyOf, field) => new Map([...Map.groupBy(rows, keyOf)].map(([key, some]) => [key, sum(some, field)]));
const jobLink = (view, cluster, job) => element("a", { href: view.link({ cluster, job }) }, job);

/** The choice that the URL makes among `labels`, and links to the others. */
function toggle(view, option, labels) {
  const chosen = Object.hasOwn(labels, view.option(option)) ? view.option(option) : Object.keys(labels)[0];
  const choices = Object.entries(labels).map(([name, label]) => [label, view.link({ [option]: name }), name === chosen]);
  return [chosen, element("nav", {}, links(choices))];
}

export async function totals(view) {
  const reports = ["usage", "utilization", "waits", "efficiency"].map((name) => view.report(name));
  const [[usage], capacity, [waits], [efficiency]] = await Promise.all(reports);
  const cpus = capacity.find((row) => row.tres === "cpu");
  const tile = (title, figure, detail) =>
    element("div", { className: "card" }, faint(title), element("strong", {}, figure), element("small", {}, detail));
  return [
    tile("CPU hours", brief(usage.cpu_hours), `${brief(usage.node_hours)} node hours`),
    tile("GPU hours", brief(usage.gpu_hours), "of all models"),
    tile("Jobs", exact(usage.jobs), "that ran in the period"),
    tile("CPU utilisation", percent(cpus?.utilization), cpus ? `of ${brief(cpus.capacity_hours)} hours` : "no capacity is known"),
    tile("Median wait", duration(waits.median_wait_s), `95% within ${duration(waits.p95_wait_s)}`),
    tile("CPU efficiency", percent(efficiency.cpu_efficiency), `memory ${percent(efficiency.memory_efficiency)}`),
  ];
}

export async function usage(view) {
  const [measure, control] = toggle(view, "usage", MEASURES);
  const [steps, field] = [view.steps(120), `${measure}_hours`];
  const title = heading("Usage", `${MEASURES[measure]} hours by account and ${steps.unit}`, control);
  const rows = (await view.report("usage", `${steps.unit},account`)).filter((row) => row[field] > 0);
  if (!rows.length) return [title, nothing("None is recorded in this period.")];

  const accounts = [...Map.groupBy(rows, (row) => row.account)].sort(([, a], [, b]) => sum(b, field) - sum(a, field));
  const series = accounts.slice(0, COLOURS.length).map(([account, own], rank) => [account ?? "(none)", COLOURS[rank], own]);
  const others = accounts.slice(COLOURS.length);
  if (others.length) series.push([`${others.length} more`, GREY, others.flatMap(([, own]) => own)]);
  const stacks = series.map(([label, colour, own]) => ({ label, colour, values: sumsBy(own, steps.keyOf, field) }));
  return [title, stackedOverTime("Usage over time", steps, stacks, false)];
}

export async function utilization(view) {
  const [tres, control] = toggle(view, "capacity", { cpu: "CPU", "gres/gpu": "GPU", mem: "Memory" });
  const steps = view.steps(800);
  const title = heading("Utilisation", `How the capacity was spent, by ${steps.unit}`, control);
  const rows = (await view.report("utilization", steps.unit)).filter((row) => row.tres === tres);
  if (!rows.length) return [title, nothing("No capacity is known. It comes from sacctmgr's list of events.")];

  const capacity = sumsBy(rows, steps.keyOf, "capacity_hours");
  const parts = [
    ["Allocated", COLOURS[0], "allocated_hours"],
    ["Planned", "#8fb3e6", "planned_hours"],
    ["Planned down", COLOURS[3], "planned_down_hours"],
    ["Down", "#c43d3d", "down_hours"],
    ["Idle", `${GREY}55`, "idle_hours"],
  ];
  const stacks = parts.map(([label, colour, field]) => {
    const shares = [...sumsBy(rows, steps.keyOf, field)].map(([key, hours]) => [key, hours / capacity.get(key)]);
    return { label, colour, values: new Map(shares) };
  });
  return [title, stackedOverTime("Utilisation over time", steps, stacks, true)];
}

export async function gpus(view) {
  const title = heading("GPU hours by model", "MIG instances and shards are counted apart");
  const rows = (await view.report("gpus")).sort((a, b) => b.gpu_hours - a.gpu_hours).map((row) => ({
    label: row.kind === "gpu" ? row.model : `${row.model} (${row.kind})`,
    colour: row.model === "(untyped)" ? GREY : COLOURS[row.kind === "gpu" ? 1 : 6],
    value: row.gpu_hours,
  }));
  if (!rows.length) return [title, nothing("None is recorded in this period.")];
  return [title, bars("GPU hours by model", rows, { heightPx: Math.max(280, 22 * rows.length) })];
}

export function clusters(view) {
  const lag = (row) => element("span", { className: `pill ${row.age_s !== null && row.age_s <= STALE_S ? "good" : "warn"}` }, duration(row.age_s));
  const name = (row) => [element("a", { href: `?${new URLSearchParams({ cluster: row.cluster })}` }, row.cluster), faint(clock(row.newest_event))];
  return [
    heading("Clusters", "How old the ledger's newest word of each is"),
    table([["Cluster", name], ["Lag", lag, "number"], ["Unread events", (row) => exact(row.lag_messages), "number"]], view.clusters),
  ];
}

export async function shares(view) {
  const isPast = view.to < new Date().toISOString().slice(0, 10);
  const title = heading("Fair-share", `Shares (grey) and decayed usage (blue), ${isPast ? "at the period's end" : "now"}`);
  if (!view.cluster) return [title, nothing("Each cluster has its own tree. Choose one.")];
  const rows = await view.ask("shares", { cluster: view.cluster, now: isPast ? view.to : null }).catch((error) => error);
  if (!rows.length) return [title, nothing(rows.message ?? "You have no association here.")];

  const top = Math.min(...new Set(rows.map((row) => row.depth)));
  const opened = new Set(rows.filter((row) => rows.length <= 40 || row.depth === top));
  const parents = new Set(rows.filter((row, index) => !row.user_name && rows[index + 1]?.depth > row.depth));
  const name = (row) => {
    const label = [row.user_name ?? row.account, row.partition && `(${row.partition})`].filter(Boolean).join(" ");
    const onclick = () => {
      if (!opened.delete(row)) opened.add(row);
      const { scrollTop } = frame.firstChild;
      draw();
      frame.firstChild.scrollTop = scrollTop;
    };
    const made = parents.has(row)
      ? element("button", { className: "branch", ariaExpanded: String(opened.has(row)), onclick }, label)
      : element("span", { className: "leaf" }, row.user_name && row.depth === top ? `${label} in ${row.account}` : label);
    made.style.marginLeft = `${16 * (row.depth - top)}px`;
    return made;
  };
  const draw = () => {
    let foldedAt = Infinity;
    const shown = rows.filter((row) => {
      if (row.depth > foldedAt) return false;
      foldedAt = parents.has(row) && !opened.has(row) ? row.depth : Infinity;
      return true;
    });
    frame.replaceChildren(table(columns, shown));
  };
  const meter = (row) => {
    const parts = [row.norm_shares, row.effective_usage].map((part) => {
      const bar = element("i");
      bar.style.width = percent(Math.min(part ?? 0, 1));
      return bar;
    });
    return row.depth > 0 ? element("div", { className: "meter" }, parts) : null;
  };
  const ofChild = (show, field) => (row) => (row.depth > 0 ? show(row[field]) : "");
  const columns = [
    ["Association", name],
    ["", meter],
    ["Shares", ofChild(percent, "norm_shares"), "number"],
    ["Usage", ofChild(percent, "effective_usage"), "number"],
    ["Factor", (row) => (row.fair_share === null ? "" : factor(row.fair_share)), "number"],
  ];
  const frame = element("div");
  draw();
  return [title, frame];
}

export async function waste(view) {
  const [resource, control] = toggle(view, "waste", { cpu: "CPU", mem: "Memory", gpu: "GPU" });
  const title = heading("Largest waste", "The runs that left the most unused", control);
  const rows = (await view.report("waste")).filter((row) => row.resource === resource);
  const columns = [
    ["Job", (row) => jobLink(view, row.cluster, row.job)],
    ["Name", (row) => row.name],
    ["User", (row) => row.user_name],
    ["Used", (row) => percent(row.efficiency), "number"],
    [resource === "mem" ? "Unused GiB-hours" : "Unused hours", (row) => exact(row.unused_hours), "number"],
  ];
  return [title, rows.length ? table(columns, rows) : nothing("No use of it was measured in this period.")];
}

export async function findings(view) {
  if (view.role === "user") return [];
  const title = heading("Findings", "What is wrong in Slurm's records of this period, by cause");
  const rows = await view.ask("findings/causes", { cluster: view.cluster, from: view.from, to: view.to });
  const columns = [
    ["Kind", (row) => element("span", { className: "pill warn" }, row.kind)],
    ["Count", (row) => exact(row.findings), "number"],
    ["Cause", (row) => [view.cluster ? null : `${row.cluster}: `, row.cause, faint(row.remedy)]],
    ["Example", (row) => [row.example_job && jobLink(view, row.cluster, row.example_job), faint(row.example)]],
  ];
  return [title, rows.length ? table(columns, rows) : nothing("Nothing that needs attention.")];
}
