// One job: its runs, its steps over time, its efficiency and cost, and why it is charged as it is.

import type { Schemas } from "../api/client";
import * as questions from "../api/questions";
import { labelOf } from "../columns";
import { ToChange } from "../parts/Command";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { RunList } from "../parts/RunList";
import { Table } from "../parts/Table";
import { Value } from "../parts/Value";
import { usePlace } from "../place";
import { useAnswer } from "../site";
import { PAGE_ROWS } from "./Runs";

const FIGURES = ["cost", "cpu_hours", "gpu_hours", "waited_s", "cpu_efficiency", "memory_efficiency", "gpu_efficiency"];
/** The server explains no more parts of an array at once. */
const MOST_PARTS = 20;

export function Job() {
  const { job = "", cluster, sort = "started_at", after } = usePlace();
  const question = questions.runs({ job, cluster, sort, limit: PAGE_ROWS, after });
  const runs = useAnswer(question).data?.rows;
  const hasFewParts = runs && !after && new Set(runs.map((it) => it.job)).size <= MOST_PARTS;
  const charged = runs?.find((it) => it.started_at && !it.is_refunded);
  const which = [job, "--cluster", charged?.cluster ?? "", ...(runs?.length === 1 ? [] : ["--all-runs"])];
  const refund = ["correct", "refund", ...which, "--reason", "WHY"];
  return (
    <Page title={`Job ${job}`} isDated={false}>
      <Panel
        title="Runs"
        question={question}
        ifEmpty="It has no run."
        afterword={
          charged && <ToChange what={runs?.length === 1 ? "refund it" : "refund all of these"} words={refund} />
        }
      >
        {(answer) => {
          const only = answer.rows.length === 1 && !after ? answer.rows[0] : undefined;
          return (
            <>
              {only && <Summary run={only} />}
              <RunList answer={answer} figures={only ? [] : FIGURES} sortedBy={sort} />
            </>
          );
        }}
      </Panel>
      {hasFewParts && (
        <>
          <Panel title="Steps" question={questions.timeline(job, cluster)} ifEmpty="It has no step.">
            {({ rows }) => <Timeline rows={rows} />}
          </Panel>
          <Panel
            title="Explanation"
            question={questions.explanation(job, cluster)}
            ifEmpty="There is none."
            hasCsv={false}
          >
            {({ rows }) => <pre>{rows[0]}</pre>}
          </Panel>
        </>
      )}
    </Page>
  );
}

function Summary({ run }: { run: questions.AnyRow }) {
  const applies = (name: string) => name in run && (run.gpus !== 0 || !name.startsWith("gpu_"));
  return (
    <dl className="summary">
      {FIGURES.filter(applies).map((name) => (
        <div key={name}>
          <dt>{labelOf(name)}</dt>
          <dd className="figure" data-column={name}>
            <Value column={name} value={run[name]} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

type Step = Schemas["TimelineRow"];

function Timeline({ rows }: { rows: Step[] }) {
  const times = rows
    .flatMap((it) => [it.started_at ?? [], it.held_until ?? []].flat().map(Date.parse))
    .sort((a, b) => a - b);
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const percent = (ms: number) => `${(100 * ms) / Math.max(last - first, 1)}%`;
  const bar = ({ started_at, held_until, step }: Step) => {
    const [start, end] = [Date.parse(started_at ?? ""), Date.parse(held_until ?? "")];
    const style = { marginLeft: percent(start - first), width: percent(end - start) };
    return <div className="track">{end >= start && <div className={step ? "step" : "run"} style={style} />}</div>;
  };
  const id = {
    name: "step",
    label: "Run or step",
    show: (it: Step) => (it.step ? `${it.job}.${it.step}` : <b>{it.job}</b>),
  };
  const counts = ["cpus", "gpus"].map((name) => ({ name, missing: "–" }));
  const columns = [
    id,
    "name",
    { name: "timeline", show: bar },
    "state",
    "started_at",
    "held_until",
    "node_list",
    ...counts,
  ];
  return <Table<Step> label="Steps" rows={rows} columns={columns} firstRows={50} />;
}
