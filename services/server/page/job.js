// One job: its runs and steps over time, and its explanation.

import { COLOURS, GREY, bars } from "./charts.js";
import { clock, duration, element, faint, heading, nothing } from "./elements.js";

const MOST_BARS = 200;

export async function job(view) {
  const id = view.option("job")?.trim();
  if (!id) return [];
  const [route, options] = [`jobs/${encodeURIComponent(id)}`, { cluster: view.cluster }];
  const rows = await view.ask(route, options);
  const explanation = await view.fetch(`${route}/explanation`, options).then((response) => response.text(), (error) => error.message);

  const [first] = rows;
  const about = [first.name, first.user_name, first.account, `submitted ${clock(first.submitted_at)}`].filter(Boolean).join(" · ");
  const spans = rows.flatMap(spansOf);
  const zero = spans.reduce((earliest, span) => Math.min(earliest, Date.parse(span.from)), Infinity);
  const shown = spans.slice(0, MOST_BARS).map((span) => ({ ...span, value: [span.from, span.to].map((at) => (Date.parse(at) - zero) / 1000) }));
  const tooltip = (span) => `${span.state}, ${clock(span.from)} to ${clock(span.to)}`;
  const timeline = [
    shown.length ? bars("The job's runs and steps over time", shown, { tick: duration, tooltip, heightPx: 40 + 30 * shown.length }) : nothing("It has not started."),
    spans.length > MOST_BARS ? faint(`These are the first ${MOST_BARS} of ${spans.length}.`) : null,
  ];
  return [
    heading(`Job ${id}`, about, element("a", { href: view.link({ job: null }) }, "Close")),
    element("div", { className: "pair" }, element("div", {}, timeline), element("pre", { tabIndex: 0 }, explanation)),
  ];
}

/** A step's bar, or a run's and that of its wait. */
function spansOf({ job, step, name, state, submitted_at, started_at, held_until }) {
  if (!started_at) return [];
  const hasFailed = !["COMPLETED", "RUNNING", "SUSPENDED", "RESIZING", null].includes(state);
  const label = step === null ? `${job} ${state?.toLowerCase() ?? ""}` : `${job}.${step} ${name && name !== step ? name.slice(0, 24) : ""}`;
  const colour = hasFailed ? COLOURS[4] : COLOURS[step === null ? 0 : 1];
  const own = { label, colour, state: state ?? "Ran", from: started_at, to: held_until ?? started_at };
  const wait = { label: `${job} waiting`, colour: GREY, state: "PENDING", from: submitted_at, to: started_at };
  return Date.parse(submitted_at) < Date.parse(started_at) ? [wait, own] : [own];
}
