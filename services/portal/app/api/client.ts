// Asking the API. Addresses are relative, so that a proxy may serve the portal under any path.

import type { components } from "./schema";

export type Schemas = components["schemas"];
export type Parameters = Record<string, string | string[] | null | undefined>;

/** A request, with the command that gives the same answer. */
export interface Question<Row> {
  path: string;
  parameters: Parameters;
  command: string[];
  /** It is never set, and only carries the type of the rows. */
  row?: Row;
}

export interface Remark {
  text: string;
  isWarning: boolean;
}

export interface Answer<Row> {
  rows: Row[];
  remarks: Remark[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

/** `status` is 0 if the server did not answer. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly kind: string,
    message: string,
    readonly hint?: string | null,
  ) {
    super(message);
  }
}

export function queryString(parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values ?? []].flat().map((it) => [name, it]));
  return new URLSearchParams(pairs).toString();
}

export function addressOf({ path, parameters }: Question<unknown>, more: Parameters): string {
  return `v1/${path}?${queryString({ ...parameters, ...more })}`;
}

async function respond(address: string, signal: AbortSignal): Promise<[Headers, string]> {
  const silence = new Refusal(0, "no-answer", "The server does not answer", "It may have been stopped");
  const fail = (): never => {
    throw silence;
  };
  const options = { signal, redirect: "manual", headers: { "X-Requested-With": "portal" } } as const;
  const response = await fetch(address, options).catch(fail);
  // Only a site's proxy redirects, and it does so to its sign-in page.
  if (response.type === "opaqueredirect") throw new Refusal(401, "unknown-token", "The sign-in has expired");
  const body = await response.text().catch(fail);
  if (response.ok) return [response.headers, body];
  if (response.headers.get("Content-Type") !== "application/problem+json") {
    throw response.status === 401 ? new Refusal(401, "unknown-token", "The sign-in has expired") : silence;
  }
  const { kind, detail, hint }: Schemas["Problem"] = JSON.parse(body);
  throw new Refusal(response.status, kind, detail, hint);
}

/** An answer in words is one row. */
export async function ask<Row>(question: Question<Row>, zone: string, signal: AbortSignal): Promise<Answer<Row>> {
  const [headers, body] = await respond(addressOf(question, { tz: zone }), signal);
  const levels = headers.get("sledger-warning-levels")?.split(",") ?? [];
  const lines = decodeURIComponent(headers.get("sledger-warnings") ?? "").split("\n");
  const nextPage = headers.get("Link")?.match(/<[^?]*(.*)>/)?.[1];
  return {
    rows: headers.get("Content-Type")?.startsWith("text/") ? [body] : JSON.parse(body),
    remarks: lines.filter(Boolean).map((text, at) => ({ text, isWarning: levels[at] !== "note" })),
    next: new URLSearchParams(nextPage).get("after") ?? undefined,
  };
}
