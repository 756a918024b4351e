// The page's frame: its controls, and the panels that it fills.

import { element, links } from "./elements.js";
import { job } from "./job.js";
import * as panels from "./panels.js";
import { View, addDays } from "./view.js";

const byId = (id) => document.getElementById(id);
const failure = (error) => element("p", { className: "nothing failure" }, error.message);

function showControls(view) {
  const { cluster, first, last } = byId("choice").elements;
  const names = view.clusters.map((it) => it.cluster);
  cluster.append(...names.map((name) => new Option(name)), ...(names.length > 1 ? [new Option("All clusters", "all")] : []));
  [cluster.value, first.value, last.value] = [view.choice, view.from, addDays(view.to, -1)];
  cluster.onchange = () => byId("choice").requestSubmit();
  const onSubmit = (id, changes) => {
    byId(id).onsubmit = (event) => {
      event.preventDefault();
      location.assign(view.link(changes()));
    };
  };
  onSubmit("choice", () => ({ cluster: cluster.value, from: first.value, to: addDays(last.value, 1), job: null }));
  onSubmit("search", () => ({ job: byId("search").elements.job.value }));

  const thisMonth = `${view.end.slice(0, 7)}-01`;
  const periods = [
    ["7 days", view.lastDays(7), view.end],
    ["30 days", view.lastDays(30), view.end],
    ["Last month", `${addDays(thisMonth, -1).slice(0, 7)}-01`, thisMonth],
    ["Year", view.lastDays(365), view.end],
    ["All", view.start, view.end],
  ];
  const current = periods.findLast(([, from, to]) => from === view.from && to === view.to);
  byId("periods").append(...links(periods.map((it) => [it[0], view.link({ from: it[1], to: it[2] }), it === current])));

  const dates = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeZone: "UTC" });
  const title = view.cluster ?? "All clusters";
  document.querySelector("h1").append(title);
  document.title = `${title} · sledger`;
  byId("subtitle").append(`${dates.formatRange(new Date(view.from), new Date(addDays(view.to, -1)))} · ${view.zone}`);
}

async function fill([id, panel], view) {
  const content = await Promise.resolve(view).then(panel).catch((error) => [failure(error)]);
  byId(id).replaceChildren(...content.filter(Boolean));
  byId(id).hidden = content.length === 0;
}

function showWarnings(warnings) {
  const notes = byId("notes");
  notes.firstElementChild.append(`${warnings.length} ${warnings.length === 1 ? "note" : "notes"} on these figures`);
  notes.lastElementChild.append(...warnings.map((warning) => element("li", {}, warning)));
  notes.hidden = warnings.length === 0;
}

try {
  const view = await View.open();
  const [caller] = await view.ask("whoami");
  view.role = caller.role;
  byId("caller").append(`Seen as ${caller.user_name} (${caller.role})`);
  history.replaceState(null, "", view.link());
  showControls(view);
  if (view.role === "user") byId("subtitle").append(" · your jobs, and the accounts that you coordinate");
  await Promise.all(Object.entries({ job, ...panels }).map((panel) => fill(panel, view)));
  showWarnings([...view.warnings].sort());
} catch (error) {
  document.querySelector("main").replaceChildren(failure(error));
}
document.body.ariaBusy = "false";
