// What every page knows: who is reading, the clusters, and the clocks that times are on.

import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { createContext, useContext } from "react";
import { type Answer, ask, type Question, type Refusal, type Schemas } from "./api/client";
import { addDays, type Period } from "./calendar";
import { type Place, usePlace } from "./place";

export interface Site {
  caller: Schemas["CallerRow"];
  /** Whether the caller is an analyst or an operator. */
  seesAll: boolean;
  /** The accounts that the caller coordinates or is the PI of. */
  led: string[];
  centre: Record<string, string>;
  /** Those that are chosen. */
  clusters: Schemas["ClusterRow"][];
  zone: string;
  /** By the server's clock. */
  today: string;
  /** The latest day with any record. */
  lastDay: string;
}

export const SiteContext = createContext<Site | undefined>(undefined);

export function useSite(): Site {
  const site = useContext(SiteContext);
  if (!site) throw new Error("a page was shown before the site was known");
  return site;
}

export type Asked<Row> = UseQueryResult<Answer<Row>, Refusal>;

export function useAnswerIn<Row>(zone: string, question: Question<Row>, enabled = true): Asked<Row> {
  const queryKey = [question.path, question.parameters, zone];
  return useQuery({ queryKey, queryFn: ({ signal }) => ask(question, zone, signal), enabled });
}

export function useAnswer<Row>(question: Question<Row>): Asked<Row> {
  return useAnswerIn(useSite().zone, question);
}

/** In the address, `from=all` stands for all time. */
export const ALL_TIME = "all";

export function usePeriod(): Period {
  const [{ from, to }, { lastDay }] = [usePlace(), useSite()];
  if (from === ALL_TIME) return {};
  return from || to ? { from, to } : { from: addDays(lastDay, -89), to: addDays(lastDay, 1) };
}

/** Which usage is meant. It is both a part of a place, and a report's parameters. */
export type Selection = Pick<Place, "cluster" | "from" | "to" | "account" | "user" | "where">;

export function useSelection(): Selection {
  const { cluster, account, user, where } = usePlace();
  return { cluster, ...usePeriod(), account, user, where };
}

export function placeOf(selection: Selection, place: Place): Place {
  return { page: place.page, ...selection, from: selection.from ?? (selection.to ? undefined : ALL_TIME), ...place };
}
