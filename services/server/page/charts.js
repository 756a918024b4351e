// The kinds of chart, in the page's colours.

import { brief, element, exact, percent } from "./elements.js";

export const COLOURS = ["#2457a6", "#2f9db0", "#5fb878", "#e2b33c", "#e07b45", "#c2567f", "#8067b7"];
export const GREY = "#aab6c4";

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

function chart(description, type, data, options, heightPx) {
  Object.assign(Chart.defaults, { color: themed("--faint"), borderColor: themed("--rule"), animation: false, maintainAspectRatio: false });
  Chart.defaults.font.family = themed("font-family");
  const canvas = element("canvas", { role: "img", ariaLabel: description });
  const frame = element("div", { className: "chart" }, canvas);
  if (heightPx) frame.style.height = `${heightPx}px`;
  new Chart(canvas, { type, data, options });
  return frame;
}

function stepLabel(key, { unit, keys }) {
  if (unit === "hour" && keys.length <= 24) return `${key.slice(11)}:00`;
  const fields = {
    hour: { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" },
    day: { day: "numeric", month: "short", year: keys.length > 366 ? "numeric" : undefined },
    month: { month: "short", year: "numeric" },
  };
  return new Date(unit === "hour" ? `${key}:00Z` : key).toLocaleString("en-GB", { ...fields[unit], timeZone: "UTC" });
}

/** Each series has a label, a colour, and a Map from a step's key to its value. */
export function stackedOverTime(description, steps, series, isShare) {
  const datasets = series.map(({ label, colour, values }) => ({
    label,
    data: steps.keys.map((key) => values.get(key) ?? null),
    backgroundColor: colour,
    categoryPercentage: 1,
    barPercentage: steps.keys.length > 100 ? 1 : 0.8,
  }));
  const show = isShare ? percent : exact;
  return chart(description, "bar", { labels: steps.keys.map((key) => stepLabel(key, steps)), datasets }, {
    interaction: { mode: "index", intersect: false },
    scales: {
      x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 13 } },
      y: { stacked: true, border: { display: false }, max: isShare ? 1 : undefined, ticks: { maxTicksLimit: 6, callback: isShare ? percent : brief } },
    },
    plugins: {
      legend: { position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
      tooltip: { filter: (item) => item.raw != null, callbacks: { label: (item) => `${item.dataset.label}: ${show(item.raw)}` } },
    },
  });
}

/** Each bar has a label, a colour and a value, which may be a range. */
export function bars(description, rows, { tick = brief, tooltip = (row) => exact(row.value), heightPx } = {}) {
  const dataset = {
    data: rows.map((row) => row.value),
    backgroundColor: rows.map((row) => row.colour),
    borderRadius: 3,
    borderSkipped: false,
    maxBarThickness: 28,
    minBarLength: 2,
  };
  return chart(description, "bar", { labels: rows.map((row) => row.label), datasets: [dataset] }, {
    indexAxis: "y",
    scales: {
      x: { border: { display: false }, ticks: { maxRotation: 0, maxTicksLimit: 7, callback: tick } },
      y: { grid: { display: false }, ticks: { autoSkip: false } },
    },
    plugins: { legend: { display: false }, tooltip: { callbacks: { label: (item) => tooltip(rows[item.dataIndex]) } } },
  }, heightPx);
}
