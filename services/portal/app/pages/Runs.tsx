// The runs behind one figure, or all that waited or ran.

import * as questions from "../api/questions";
import { questionOf, type View } from "../drill";
import { findMeasure } from "../measures";
import { Choice, type Option } from "../parts/Choice";
import { Filters } from "../parts/Filters";
import { Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { NOTHING_RAN } from "../parts/Report";
import { RunList } from "../parts/RunList";
import { Value } from "../parts/Value";
import { go, usePlace } from "../place";
import { useSelection } from "../site";

const STATES = [
  "PENDING",
  "RUNNING",
  "COMPLETED",
  "FAILED",
  "CANCELLED",
  "TIMEOUT",
  "OUT_OF_MEMORY",
  "NODE_FAIL",
  "PREEMPTED",
  "REQUEUED",
];
const OF_ANY_RUN = ["cpu_hours", "gpu_hours", "cost", "waited_s", "cpu_efficiency"];
export const PAGE_ROWS = "50";

export function Runs() {
  const [place, selection] = [usePlace(), useSelection()];
  const [measure, { earlier, after }] = [findMeasure(place.measure), place];
  const sort = place.sort ?? `-${measure?.ofRuns[0] ?? "submitted_at"}`;
  const where = [...(selection.where ?? []), ...(measure?.where ?? [])];
  // A report has no such filter, so with one the runs would not add up to its figure.
  const state = place.state && !measure ? [place.state] : [];
  const question = questions.runs({
    report: measure?.report,
    ...selection,
    where,
    state,
    earlier,
    sort,
    limit: PAGE_ROWS,
    after,
  });
  const states = STATES.map((it): Option => [it, it]);
  const controls = (
    <>
      {!measure && (
        <Choice
          label="State"
          value={place.state}
          options={[["", "Any"], ...states]}
          onChoose={(state) => go({ ...place, state, after: undefined })}
        />
      )}
      <Filters />
    </>
  );
  return (
    <Page title={measure ? "The runs behind a figure" : "Runs"} controls={controls}>
      {measure && <Total view={{ measure, selection, compare: earlier }} />}
      <Panel title="Runs" question={question} ifEmpty="No such run is in this period." isLead={!measure}>
        {(answer) => <RunList answer={answer} figures={measure?.ofRuns ?? OF_ANY_RUN} sortedBy={sort} />}
      </Panel>
    </Page>
  );
}

function Total({ view }: { view: View }) {
  const { label, report, keys } = view.measure;
  const column = view.measure.column + (view.compare ? "_before" : "");
  const title = view.compare ? `${label}, in the earlier period` : label;
  return (
    <Panel title={title} question={questionOf(view)} ifEmpty={NOTHING_RAN} isLead>
      {({ rows }) => (
        <>
          {rows.map((row) => (
            <p key={keys.map((key) => row[key]).join()} className="figure" data-column={column}>
              <Value column={column} value={row[column]} /> <small>{keys.map((key) => row[key]).join(" ")}</small>
            </p>
          ))}
          <p className="faint">
            A run that crosses the period's edge counts for its part inside it.
            {report === "utilization" &&
              " A whole cluster's allocated time also includes idle reservations, and stops at its capacity."}
          </p>
        </>
      )}
    </Panel>
  );
}
