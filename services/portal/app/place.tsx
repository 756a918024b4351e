// Where the reader is. All of it is in the address, so that any view can be kept or sent.

import { type ComponentProps, type MouseEvent, useMemo, useSyncExternalStore } from "react";
import { queryString } from "./api/client";

const SINGLE = [
  "page",
  "cluster",
  "from",
  "to",
  "measure",
  "by",
  "over",
  "compare",
  "earlier",
  "sort",
  "after",
  "state",
  "job",
  "q",
  "kind",
  "cause",
  "month",
] as const;
const LISTS = ["account", "user", "where"] as const;

export type Place = { [Name in (typeof SINGLE)[number]]?: string } & { [Name in (typeof LISTS)[number]]?: string[] };

function read(search: string): Place {
  const [given, place] = [new URLSearchParams(search), {} as Place];
  for (const name of SINGLE) if (given.get(name)) place[name] = given.get(name) ?? undefined;
  for (const name of LISTS) if (given.has(name)) place[name] = given.getAll(name);
  return place;
}

function watch(onChange: () => void): () => void {
  addEventListener("popstate", onChange);
  return () => removeEventListener("popstate", onChange);
}

export function usePlace(): Place {
  const search = useSyncExternalStore(watch, () => location.search);
  return useMemo(() => read(search), [search]);
}

export function go(place: Place): void {
  history.pushState(null, "", `?${queryString(place)}`);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Another page, for the same cluster and period. */
export function beside({ cluster, from, to }: Place, place: Place): Place {
  return { page: place.page, cluster, from, to, ...place };
}

export function Link({ to, ...rest }: { to: Place } & ComponentProps<"a">) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  };
  return <a href={`?${queryString(to)}`} onClick={follow} {...rest} />;
}
