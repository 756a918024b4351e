// Drawing a plot. Its table has the same figures, for a keyboard or a screen reader.

import {
  BarController,
  BarElement,
  CategoryScale,
  type ChartConfiguration,
  Chart as ChartJs,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from "chart.js";
import { useEffect, useRef, useSyncExternalStore } from "react";
import { type Kind, writtenNumber } from "../columns";
import { go } from "../place";
import { useSite } from "../site";
import type { Plot } from "./series";

ChartJs.register(
  BarController,
  BarElement,
  CategoryScale,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
);

const darkness = matchMedia("(prefers-color-scheme: dark)");

function watchDarkness(onChange: () => void): () => void {
  darkness.addEventListener("change", onChange);
  return () => darkness.removeEventListener("change", onChange);
}

const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

/** An axis of durations is in the longest unit that its greatest value has two of. */
function scaleOf({ series }: Plot, kind: Kind): [size: number, suffix: string] {
  if (kind !== "seconds") return kind === "share" ? [0.01, "%"] : [1, ""];
  const most = series.flatMap((it) => it.values).reduce((a: number, b) => Math.max(a, b ?? 0), 0);
  if (most >= 7200) return [3600, " h"];
  return most >= 120 ? [60, " min"] : [1, " s"];
}

function configuration(
  plot: Plot,
  kind: Kind,
  currency: string | undefined,
  canvas: HTMLCanvasElement,
): ChartConfiguration {
  const style = getComputedStyle(canvas);
  const colour = (name: string) => style.getPropertyValue(`--${name}`);
  const [isAcross, stacked, [size, suffix]] = [plot.shape === "bars", plot.shape === "stacks", scaleOf(plot, kind)];
  const placeOf = ([first]: { datasetIndex: number; index: number }[]) =>
    first && plot.series[first.datasetIndex]?.places[first.index];
  const names = { stacked, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: isAcross ? 0 : 24 } };
  const figures = {
    stacked,
    beginAtZero: true,
    border: { display: false },
    grid: { color: colour("line") },
    ticks: {
      maxTicksLimit: 6,
      maxRotation: 0,
      callback: (value: string | number) => compact.format(Number(value)) + suffix,
    },
  };
  ChartJs.defaults.color = colour("faint");
  ChartJs.defaults.font.family = style.fontFamily;
  return {
    type: plot.shape === "lines" ? "line" : "bar",
    data: {
      labels: plot.labels,
      datasets: plot.series.map(({ label, values, isMuted }, at) => ({
        label,
        data: values.map((it) => (it === null ? null : it / size)),
        backgroundColor: colour(isMuted ? "muted-series" : `series-${at + 1}`),
        borderColor: colour(`series-${at + 1}`),
        borderWidth: plot.shape === "lines" ? 2 : 0,
        pointRadius: values.length > 40 ? 1 : 3,
        pointHitRadius: 10,
        maxBarThickness: 56,
        ...(stacked ? { categoryPercentage: 0.92 } : {}),
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      indexAxis: isAcross ? "y" : "x",
      scales: isAcross ? { x: figures, y: names } : { x: names, y: figures },
      plugins: {
        legend: {
          display: plot.series.length > 1 || plot.shape !== "bars",
          position: "bottom",
          labels: { boxWidth: 10, boxHeight: 10 },
        },
        tooltip: {
          callbacks: {
            label: ({ dataset, datasetIndex, dataIndex }) =>
              `${dataset.label}: ${writtenNumber(plot.series[datasetIndex]?.values[dataIndex] ?? 0, kind, currency)}`,
          },
        },
      },
      onHover: (_, elements) => canvas.classList.toggle("leads", Boolean(placeOf(elements))),
      onClick: (_, elements) => {
        const place = placeOf(elements);
        // The chart is still handling the click, and must not be destroyed until it has done.
        if (place) setTimeout(() => go(place));
      },
    },
  };
}

export function Chart({ plot, kind, label }: { plot: Plot; kind: Kind; label: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { currency } = useSite().centre;
  const isDark = useSyncExternalStore(watchDarkness, () => darkness.matches);
  // The colours come from the style sheet, which follows isDark.
  useEffect(() => {
    if (!canvas.current) return;
    const chart = new ChartJs(canvas.current, configuration(plot, kind, currency, canvas.current));
    return () => chart.destroy();
  }, [plot, kind, currency, isDark]);
  const bars = plot.labels.length * (0.6 + plot.series.length * 0.8);
  return (
    <div
      className="chart"
      style={plot.shape === "bars" ? { minHeight: `${bars + 2 * plot.series.length}rem` } : undefined}
    >
      <canvas ref={canvas} role="img" aria-label={`Chart: ${label}. Its table follows.`} />
    </div>
  );
}
