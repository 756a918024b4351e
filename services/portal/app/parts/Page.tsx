// What every page begins with: its title, its cluster and period, and how far its figures can be trusted.

import { type ReactNode, useEffect, useRef } from "react";
import * as questions from "../api/questions";
import { addDays, isDate, presets } from "../calendar";
import { writtenTime } from "../columns";
import { go, usePlace } from "../place";
import { ALL_TIME, useAnswer, usePeriod, useSite } from "../site";
import { Choice, type Option } from "./Choice";

interface Props {
  title: string;
  /** Whether its figures are for a period. */
  isDated?: boolean;
  /** Whether the reader may see all that it is about, whatever their role. */
  isOwn?: boolean;
  controls?: ReactNode;
  children: ReactNode;
}

let hasShownAPage = false;

export function Page({ title, isDated = true, isOwn, controls, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  const { from, to } = usePeriod();
  useEffect(() => {
    document.title = `${title} · sledger`;
    // As a page that was loaded would, a new one is read from its top.
    if (hasShownAPage) {
      heading.current?.focus();
      scrollTo(0, 0);
    }
    hasShownAPage = true;
  }, [title]);
  const isBackwards = isDated && from && to && Date.parse(from) >= Date.parse(to) && from >= to;
  return (
    <>
      <div className="title">
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {isDated && <Scope />}
      </div>
      <Basis />
      {!isOwn && <Sight />}
      {controls && <div className="toolbar">{controls}</div>}
      {isBackwards ? (
        <p className="failure" role="alert">
          This period ends before it begins. Choose a later end, or an earlier start.
        </p>
      ) : (
        <div className="panels">{children}</div>
      )}
    </>
  );
}

function Scope() {
  const [place, period, { today }] = [{ ...usePlace(), after: undefined }, usePeriod(), useSite()];
  const clusters = useAnswer(questions.clusters()).data?.rows.map((it): Option => [it.cluster, it.cluster]) ?? [];
  const named = new Map([...presets(today), ["All time", { from: ALL_TIME, to: undefined }]] as [
    string,
    typeof period,
  ][]);
  const chosen = [...named].find(([, it]) => it.from === (period.from ?? ALL_TIME) && it.to === period.to)?.[0];
  const options = [...named.keys()].map((it): Option => [it, it]);
  const [first, end] = [period.from, period.to].map((it) => (it && isDate(it) ? it : undefined));
  return (
    <div className="controls">
      {(clusters.length > 1 || place.cluster) && (
        <Choice
          label="Cluster"
          value={place.cluster}
          options={[["", "All"], ...clusters]}
          onChoose={(cluster) => go({ ...place, cluster })}
        />
      )}
      <Choice
        label="Period"
        value={chosen ?? "Other"}
        options={options}
        onChoose={(name = "") => go({ ...place, ...named.get(name) })}
      />
      <Day label="From" day={first?.slice(0, 10)} onChoose={(from) => go({ ...place, ...period, from })} />
      <Day
        label="Through"
        day={end && (end.length > 10 ? end.slice(0, 10) : addDays(end, -1))}
        onChoose={(last) => go({ ...place, ...period, to: addDays(last, 1) })}
      />
      {first && end && first.length > 10 && (
        <p className="faint">
          {writtenTime(first)} to {writtenTime(end)}
        </p>
      )}
    </div>
  );
}

function Day({ label, day = "", onChoose }: { label: string; day?: string; onChoose: (day: string) => void }) {
  // The input keeps its own value, since a year that is being typed passes through 0002 and 0020.
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (input.current && input.current.value !== day) input.current.value = day;
  }, [day]);
  return (
    <label className="field">
      {label}
      <input
        ref={input}
        type="date"
        min="1970-01-02"
        max="2999-12-31"
        onChange={({ target }) => target.value && target.validity.valid && onChoose(target.value)}
      />
    </label>
  );
}

function Basis() {
  const { clusters, zone } = useSite();
  const isShared = clusters.every((it) => (it.timezone ?? "UTC") === zone);
  return (
    <ul className="basis">
      <li>
        {isShared
          ? `Times are on the cluster's clocks, ${zone}.`
          : "Times are in UTC, since the clusters' clocks differ."}
      </li>
      {clusters.map(({ cluster, newest_event, proved_to }) => (
        <li key={cluster}>
          <b>{cluster}</b>: {newest_event ? `records to ${writtenTime(newest_event).slice(0, 16)}` : "no records"},{" "}
          {proved_to ? `proved complete to ${writtenTime(proved_to).slice(0, 16)}` : "not proved complete"}.
        </li>
      ))}
    </ul>
  );
}

/** So that a part is not taken for the whole. */
function Sight() {
  const { seesAll, led } = useSite();
  if (seesAll) return null;
  return (
    <p className="sight">
      This page has only what you may see: your own jobs{led.length > 0 && `, and all of ${led.join(", ")}`}.
    </p>
  );
}
