// What can be explored: each measure is one column of one of the server's reports.

import { labelOf } from "./columns";

export interface Measure {
  /** As it is in the address. */
  id: string;
  label: string;
  topic: string;
  report: string;
  column: string;
  /** Picks some of the report's own rows, such as those of one TRES. */
  where: string[];
  /** The report's own keys, which its rows are always by. */
  keys: string[];
  /** Whether parts of it can be stacked into a whole. */
  addsUp: boolean;
  /** The columns of a list of its runs. The first is what the list is sorted by. */
  ofRuns: string[];
}

function measures(topic: string, report: string, columns: string[], rest: Partial<Measure> = {}): Measure[] {
  return columns.map((column) => ({
    id: [report, ...(rest.where ?? []).map((it) => it.replace(/.*[=/]/, "")), column].join("."),
    label: labelOf(column),
    where: [],
    keys: [],
    addsUp: true,
    ofRuns: [column],
    ...{ topic, report, column },
    ...rest,
  }));
}

const USED = ["cpu_hours", "gpu_hours", "cost"];
const RESOURCES = [
  ["cpu", "CPU", "cpu"],
  ["memory", "GiB", "mem"],
  ["gpu", "GPU", "gpu"],
] as const;

export const MEASURES: Measure[] = [
  ...measures("Usage", "usage", [...USED, "node_hours", "billing_hours"]),
  ...measures("Usage", "usage", ["jobs"], { ofRuns: USED }),
  ...measures("Usage", "active", ["users", "accounts"], { addsUp: false, ofRuns: [] }),
  ...measures("Usage", "gpus", ["gpu_hours"], { label: "GPU hours of each model", keys: ["kind", "model"] }),
  ...measures("Usage", "energy", ["energy_kwh"]),
  ...(["CPU", "GPU"] as const).flatMap((name) =>
    measures("Capacity", "utilization", ["utilization"], {
      label: `${name} utilization`,
      where: [name === "CPU" ? "tres=cpu" : "tres=gres/gpu"],
      addsUp: false,
      ofRuns: ["allocated_hours"],
    }),
  ),
  ...measures(
    "Waiting",
    "waits",
    ["median_wait_s", "p95_wait_s", "mean_wait_s", "longest_wait_s", "expansion_factor"],
    {
      addsUp: false,
      ofRuns: ["longest_wait_s", "expansion_factor"],
    },
  ),
  ...RESOURCES.flatMap(([name, unit, resource]) => [
    ...measures("Efficiency", "efficiency", [`${name}_efficiency`], {
      addsUp: false,
      ofRuns: [`unused_${unit.toLowerCase()}_hours`, `${name}_efficiency`],
    }),
    ...measures("Efficiency", "idle", ["idle_hours"], { label: `Idle ${unit} hours`, where: [`resource=${resource}`] }),
    ...measures("Efficiency", "idle", ["cost"], {
      label: `Cost of idle ${unit} hours`,
      where: [`resource=${resource}`],
    }),
  ]),
  ...measures("Lost runs", "lost", ["cpu_hours"], { label: "Lost CPU hours", keys: ["state"] }),
  ...measures("Lost runs", "lost", ["gpu_hours"], { label: "Lost GPU hours", keys: ["state"] }),
];

export const findMeasure = (id?: string): Measure | undefined => MEASURES.find((it) => it.id === id);

export function measure(id: string): Measure {
  const found = findMeasure(id);
  if (!found) throw new Error(`there is no measure ${id}`);
  return found;
}
