// Any measure, by any grouping, with filters, over time or beside an earlier period.

import { UNITS } from "../calendar";
import { labelOf } from "../columns";
import { findMeasure, MEASURES, measure } from "../measures";
import { Choice, type Option } from "../parts/Choice";
import { Filters, useGroupings } from "../parts/Filters";
import { Page } from "../parts/Page";
import { Report } from "../parts/Report";
import { go, usePlace } from "../place";
import { useSelection } from "../site";

const NOTHING: Option = ["", "Nothing"];
const EARLIER: Option[] = [NOTHING, ["previous", "The period before"], ["year", "A year before"]];

export function Explore() {
  const [place, selection, groupings] = [usePlace(), useSelection(), useGroupings()];
  const { by, over } = place;
  const chosen = findMeasure(place.measure) ?? measure("usage.cpu_hours");
  // Two periods have no day or month in common.
  const mayCompare = Boolean(selection.from && selection.to && !over);
  const compare = mayCompare ? place.compare : undefined;
  const measures = MEASURES.map((it): Option => [it.id, it.label, it.topic]);
  const units = UNITS.map((it): Option => [it, labelOf(it)]);
  const controls = (
    <>
      <div className="controls">
        <Choice
          label="Measure"
          value={chosen.id}
          options={measures}
          onChoose={(measure) => go({ ...place, measure })}
        />
        <Choice label="Group by" value={by} options={[NOTHING, ...groupings]} onChoose={(by) => go({ ...place, by })} />
        <Choice
          label="Divide time by"
          value={over}
          options={[NOTHING, ...units]}
          onChoose={(over) => go({ ...place, over })}
        />
        <Choice
          label="Compare with"
          value={compare}
          options={EARLIER}
          disabled={!mayCompare}
          onChoose={(compare) => go({ ...place, compare })}
        />
      </div>
      <Filters />
    </>
  );
  return (
    <Page title="Explore" controls={controls}>
      <Report view={{ measure: chosen, selection, by, over, compare }} size="whole" isLead />
    </Page>
  );
}
