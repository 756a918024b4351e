// What is shown, all of which is in the URL, and asking the API about it.

const DAY_MS = 86400e3;
const parameters = new URLSearchParams(location.search);

export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
const isDay = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
const given = (values) => Object.entries(values).filter(([, value]) => value != null && value !== "");

export class View {
  /** What the figures leave out, or rest on. */
  warnings = new Set();

  static async open() {
    const view = new View();
    const known = await view.ask("clusters");
    const latest = known.toSorted((a, b) => Date.parse(b.last_seen ?? 0) - Date.parse(a.last_seen ?? 0))[0];
    if (!latest) throw new Error("The ledger has no cluster yet. Start with sledger import.");
    view.choice = parameters.get("cluster")?.toLowerCase() || latest.cluster;
    view.cluster = view.choice === "all" ? null : view.choice;
    const isShown = (it) => !view.cluster || it.cluster === view.cluster;
    if (!known.some(isShown)) throw new Error(`The ledger has no cluster ${view.cluster}.`);

    const zones = new Set(known.filter(isShown).map((it) => it.timezone || "UTC"));
    view.zone = zones.size === 1 ? [...zones][0] : "UTC";
    view.clusters = view.zone === "UTC" ? known : await view.ask("clusters");
    const days = (field) => view.clusters.filter(isShown).flatMap((it) => it[field]?.slice(0, 10) ?? []).sort();
    view.end = addDays(days("last_seen").at(-1) ?? new Date().toISOString().slice(0, 10), 1);
    view.start = days("first_day")[0] ?? addDays(view.end, -1);
    view.to = parameters.get("to") || view.end;
    view.from = parameters.get("from") || (isDay(view.to) && view.lastDays(30, view.to));
    if (!isDay(view.from) || !isDay(view.to) || view.from >= view.to) {
      throw new Error("A period is two days such as from=2025-03-01&to=2025-04-01, the earlier first.");
    }
    view.days = (Date.parse(view.to) - Date.parse(view.from)) / DAY_MS;
    return view;
  }

  /** The start of a period, which is not before the ledger's. */
  lastDays(days, end = this.end) {
    return [addDays(end, -days), this.start < end ? this.start : ""].sort()[1];
  }

  option(name) {
    return parameters.get(name);
  }

  /** This view's address, with some changes. */
  link(changes = {}) {
    const now = { ...Object.fromEntries(parameters), cluster: this.choice, from: this.from, to: this.to };
    return `?${new URLSearchParams(given({ ...now, ...changes }))}`;
  }

  async fetch(route, options = {}) {
    // An address that has a password in it cannot be fetched.
    const address = new URL(`v1/${route}`, location.origin + location.pathname);
    address.search = new URLSearchParams(given({ tz: this.zone, ...options }));
    const response = await fetch(address);
    if (!response.ok) {
      // A proxy's own error is no problem document.
      const problem = await response.json().catch(() => ({ detail: `${response.status} ${response.statusText}` }));
      throw new Error([problem.detail, problem.hint].filter(Boolean).join(". "));
    }
    const warnings = decodeURIComponent(response.headers.get("sledger-warnings") ?? "");
    warnings.split("\n").filter(Boolean).forEach((warning) => this.warnings.add(warning));
    return response;
  }

  async ask(route, options) {
    return (await this.fetch(route, options)).json();
  }

  report(name, by) {
    return this.ask(`reports/${name}`, { cluster: this.cluster, from: this.from, to: this.to, by });
  }

  /** The period in hours, days or months: the unit, each one's key, and what gives a row's key. */
  steps(mostDays) {
    const unit = this.days <= 3 ? "hour" : this.days <= mostDays ? "day" : "month";
    const width = { hour: 13, day: 10, month: 7 }[unit];
    const stepMs = unit === "hour" ? 3600e3 : DAY_MS;
    const keys = new Set();
    for (let at = Date.parse(this.from); at < Date.parse(this.to); at += stepMs) {
      keys.add(new Date(at).toISOString().slice(0, width));
    }
    return { unit, keys: [...keys], keyOf: (row) => row[unit].slice(0, width) };
  }
}
