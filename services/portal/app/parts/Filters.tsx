// The conditions that a view is narrowed by, and a form to add one.

import { type FormEvent, useState } from "react";
import * as questions from "../api/questions";
import { labelOf } from "../columns";
import { go, Link, type Place, usePlace } from "../place";
import { useAnswer } from "../site";
import { Choice, type Option } from "./Choice";
import { NONE } from "./Value";

/** All but those of time. */
export function useGroupings(): Option[] {
  const rows = useAnswer(questions.groupings()).data?.rows.filter((it) => it.kind !== "time") ?? [];
  return rows.map(({ by, kind }) => [by, labelOf(by), kind === "slurm" ? "In Slurm" : "Attributes"]);
}

export function Filters() {
  const [place, groupings] = [{ ...usePlace(), after: undefined }, useGroupings()];
  const [[key, setKey], [value, setValue]] = [useState("account"), useState("")];
  const chips = (["account", "user", "where"] as const).flatMap((list) =>
    (place[list] ?? []).map((item): [string, Place] => {
      const [, key = list, name = item] = (list === "where" && item.match(/^(.*?)=(.*)$/s)) || [];
      const text = `${labelOf(key)}: ${name || NONE}${list === "account" ? " and below" : ""}`;
      return [text, { ...place, [list]: place[list]?.filter((it) => it !== item) }];
    }),
  );
  const add = (event: FormEvent) => {
    event.preventDefault();
    const [list, item] =
      key === "account" && value
        ? (["account", value.trim()] as const)
        : (["where", `${key}=${value.trim()}`] as const);
    // The choice of a cluster also decides the clocks.
    if (key === "cluster") go({ ...place, cluster: value.trim() || undefined });
    else go({ ...place, [list]: [...new Set([...(place[list] ?? []), item])] });
    setValue("");
  };
  return (
    <>
      <form className="controls" onSubmit={add}>
        <Choice label="Filter by" value={key} options={groupings} onChoose={(it) => setKey(it ?? key)} />
        <label className="field">
          Value <input value={value} size={14} onChange={(event) => setValue(event.target.value)} />
        </label>
        <button type="submit">Add filter</button>
      </form>
      {chips.length > 0 && (
        <ul className="chips">
          {chips.map(([text, without]) => (
            <li key={text}>
              <bdi>{text}</bdi>
              <Link to={without} aria-label={`Remove the filter ${text}`}>
                ×
              </Link>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}
