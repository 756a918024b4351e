// A director's page: how much is used, by whom, how long it waits, and how that grows.

import * as questions from "../api/questions";
import { addDays, addMonths, isDate, unitFor } from "../calendar";
import { measure } from "../measures";
import { Awaited } from "../parts/Failure";
import { Page } from "../parts/Page";
import { Report, Tile } from "../parts/Report";
import { useAnswer, useSelection, useSite } from "../site";

const TILES = ["usage.cpu_hours", "usage.cost", "utilization.cpu.utilization", "waits.median_wait_s"];

export function Centre() {
  const [selection, groupings, { lastDay }] = [useSelection(), useAnswer(questions.groupings()), useSite()];
  const [over, compare] = [unitFor(selection), "previous"];
  const to = selection.to && isDate(selection.to) ? selection.to : addDays(lastDay, 1);
  const year = { ...selection, from: addMonths(addDays(to, -1), -11), to };
  const view = (id: string) => ({ measure: measure(id), selection });
  return (
    <Page title="The centre">
      {TILES.map((id) => (
        <Tile key={id} view={{ ...view(id), compare }} />
      ))}
      <Awaited asked={groupings}>
        {({ rows }) => {
          const by = rows.some((it) => it.by === "department") ? "department" : "account";
          return (
            <>
              <Report view={{ ...view("usage.cpu_hours"), by, over }} />
              <Report view={{ ...view("usage.cpu_hours"), by, compare }} />
            </>
          );
        }}
      </Awaited>
      <Report view={{ ...view("utilization.cpu.utilization"), by: "cluster", over }} />
      <Report view={{ ...view("waits.mean_wait_s"), by: "partition", over }} />
      <Report
        view={{ ...view("usage.cpu_hours"), selection: year, by: "cluster", over: "month" }}
        remark=", over a year"
      />
      <Report
        view={{ ...view("usage.gpu_hours"), selection: year, by: "partition", over: "month" }}
        remark=", over a year"
      />
    </Page>
  );
}
