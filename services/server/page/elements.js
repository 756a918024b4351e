// Making elements and showing figures. Text is only ever added as text, never parsed as markup.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child != null));
  return made;
}

export const faint = (text) => element("p", { className: "faint" }, text);
export const nothing = (text) => element("p", { className: "nothing" }, text);

export function heading(title, subtitle, control) {
  const words = element("div", {}, element("h2", {}, title), faint(subtitle));
  return element("div", { className: "heading" }, words, control);
}

/** Each choice is a label, an address, and whether it is the one shown. */
export function links(choices) {
  return choices.map(([label, href, isCurrent]) =>
    element("a", { href, ariaCurrent: isCurrent ? "true" : null }, label),
  );
}

/** Each column is a title, what gives a row's cell, and optionally a class. */
export function table(columns, rows) {
  const line = (tag, content) =>
    element("tr", {}, columns.map(([title, cell, className = ""]) => element(tag, { className }, content(title, cell))));
  const head = element("thead", {}, line("th", (title) => title));
  const body = element("tbody", {}, rows.map((row) => line("td", (_, cell) => cell(row))));
  return element("div", { className: "scroll" }, element("table", {}, head, body));
}

/** What is unknown is never shown as 0. */
const formatter = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value) : "–");
};

export const exact = formatter({ maximumSignificantDigits: 3, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
export const brief = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const factor = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });

export function duration(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  const units = [[365 * 86400, "years"], [86400, "days"], [3600, "h"], [60, "min"]];
  const [size, name] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size * 10) / 10} ${name}`;
}

/** A time from the API, which is on the cluster's clocks already. */
export const clock = (time) => time?.slice(0, 19).replace("T", " ") ?? "–";
