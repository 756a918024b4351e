// Starting the portal: finding out who is reading, and what the ledger has.

import { QueryCache, QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { Refusal, type Schemas } from "./api/client";
import * as questions from "./api/questions";
import { Frame } from "./Frame";
import { SignIn } from "./pages/SignIn";
import { Failure } from "./parts/Failure";
import { usePlace } from "./place";
import { type Site, SiteContext, useAnswerIn } from "./site";
import "./style.css";

const FRESH_MS = 30_000;

const EXPIRED = new Refusal(401, "unknown-token", "");
/** The server takes a token that it knows out of the address. */
const BAD_LINK = new URLSearchParams(location.search).has("token") ? EXPIRED : undefined;

function Portal() {
  const [signedOut, setSignedOut] = useState(BAD_LINK);
  const [client] = useState(() => {
    // A browser drops the cookie when its time is up, and then seems never to have signed in.
    let wasSignedIn = false;
    const onSuccess = () => {
      wasSignedIn = true;
    };
    const onError = (error: Error) =>
      error instanceof Refusal && error.status === 401 && setSignedOut(wasSignedIn ? EXPIRED : error);
    const retry = (failures: number, error: Error) =>
      error instanceof Refusal && [429, 503].includes(error.status) && failures < 3;
    const queries = { staleTime: FRESH_MS, retry, networkMode: "always" } as const;
    return new QueryClient({ queryCache: new QueryCache({ onError, onSuccess }), defaultOptions: { queries } });
  });
  return (
    <QueryClientProvider client={client}>
      {signedOut ? <SignIn refusal={signedOut} /> : <SignedIn />}
    </QueryClientProvider>
  );
}

const chosenOf = (clusters: Schemas["ClusterRow"][], name?: string) =>
  clusters.filter((it) => !name || it.cluster === name.toLowerCase());

function days(clusters: Schemas["ClusterRow"][], zone: string): Pick<Site, "today" | "lastDay"> {
  const known = clusters.find((it) => it.newest_event);
  const now = known?.newest_event ? Date.parse(known.newest_event) + (known.age_s ?? 0) * 1000 : Date.now();
  // Swedish dates are written as ISO 8601 has them.
  const today = new Date(now).toLocaleDateString("sv", { timeZone: zone });
  const lastDay =
    clusters
      .flatMap((it) => it.last_seen?.slice(0, 10) ?? [])
      .sort()
      .at(-1) ?? today;
  return { today, lastDay: lastDay.localeCompare(today) < 0 ? lastDay : today };
}

function SignedIn() {
  const { cluster } = usePlace();
  const [who, centre, all] = [
    useAnswerIn("UTC", questions.whoAmI()),
    useAnswerIn("UTC", questions.centre()),
    useAnswerIn("UTC", questions.clusters()),
  ];
  const zones = new Set(chosenOf(all.data?.rows ?? [], cluster).map((it) => it.timezone ?? "UTC"));
  const [zone = "UTC"] = zones.size === 1 ? zones : [];
  const caller = who.data?.rows[0];
  const local = useAnswerIn(zone, questions.clusters(), Boolean(all.data));
  const roles = useAnswerIn("UTC", questions.members({ user: [caller?.user_name ?? ""] }), Boolean(caller));

  if (!caller || !centre.data || !local.data || !roles.data) {
    const failed = [who, centre, all, local, roles].filter((it) => it.error);
    const refusal = failed[0]?.error;
    return (
      <main className="sign-in" aria-busy={!refusal}>
        <h1>sledger</h1>
        {refusal ? <Failure refusal={refusal} retry={() => failed.map((it) => it.refetch())} /> : <p>Loading…</p>}
      </main>
    );
  }
  const clusters = chosenOf(local.data.rows, cluster);
  const site: Site = {
    ...{ caller, clusters, zone, ...days(clusters, zone) },
    seesAll: caller.role !== "user",
    led: [...new Set(roles.data.rows.filter((it) => it.role !== "member").map((it) => it.account))],
    centre: Object.fromEntries(centre.data.rows.map((it) => [it.key, it.value])),
  };
  return (
    <SiteContext value={site}>
      <Frame isEmpty={local.data.rows.length === 0} />
    </SiteContext>
  );
}

const root = document.getElementById("portal");
if (root) createRoot(root).render(<Portal />);
