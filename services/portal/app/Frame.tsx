// The bar at the top, and which page is below it.

import type { ComponentType, FormEvent } from "react";
import { Account } from "./pages/Account";
import { Centre } from "./pages/Centre";
import { Explore } from "./pages/Explore";
import { Findings } from "./pages/Findings";
import { Job } from "./pages/Job";
import { Operations } from "./pages/Operations";
import { Runs } from "./pages/Runs";
import { Search } from "./pages/Search";
import { User } from "./pages/User";
import { Page } from "./parts/Page";
import { beside, go, Link, type Place, usePlace } from "./place";
import { type Site, useSite } from "./site";

const PAGES = new Map<string, ComponentType>(
  Object.entries({
    account: Account,
    centre: Centre,
    explore: Explore,
    findings: Findings,
    job: Job,
    operations: Operations,
    runs: Runs,
    search: Search,
    user: User,
  }),
);

/** The first is the reader's own first page. */
function tabsOf({ caller, seesAll, led }: Site): [string, Place][] {
  const tabs: [isShown: boolean, text: string, Place][] = [
    [caller.role === "operator", "Operations", { page: "operations" }],
    [seesAll, "Centre", { page: "centre" }],
    [caller.role === "analyst", "Operations", { page: "operations" }],
    [led.length > 0, "My accounts", { page: "account" }],
    [!seesAll || led.length > 0, "My jobs", { page: "user" }],
    [true, "Explore", { page: "explore", by: "account" }],
    [true, "Runs", { page: "runs" }],
  ];
  return tabs.filter(([isShown]) => isShown).map(([, text, place]) => [text, place]);
}

async function signOut(): Promise<void> {
  await fetch("session", { method: "DELETE" }).finally(() => location.assign("./"));
}

export function Frame({ isEmpty }: { isEmpty: boolean }) {
  const [place, site] = [usePlace(), useSite()];
  const [tabs, { centre, caller }] = [tabsOf(site), site];
  const page = place.page ?? (place.job ? "job" : tabs[0]?.[1].page) ?? "";
  const Shown = isEmpty ? Empty : (PAGES.get(page) ?? Missing);
  const isAboutAnother = (page === "user" && place.user) || (page === "account" && place.account);
  // A job's page is for its own cluster, which the reader has not chosen.
  const scope = ["job", "findings"].includes(page) ? { ...place, cluster: undefined } : place;
  const search = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const text = String(new FormData(event.currentTarget).get("q")).trim();
    if (text) go(beside(scope, { page: "search", q: text }));
  };
  return (
    <>
      <header className="bar">
        <a className="skip" href="#content">
          Skip to the content
        </a>
        {centre.banner && <p className="banner">{centre.banner}</p>}
        <Link className="brand" to={{}}>
          <img src="assets/icon.svg" alt="" width={24} height={24} /> {centre.name ?? "sledger"}
        </Link>
        <nav aria-label="Pages">
          {tabs.map(([text, to]) => (
            <Link
              key={text}
              to={beside(scope, to)}
              aria-current={to.page === page && !isAboutAnother ? "page" : undefined}
            >
              {text}
            </Link>
          ))}
        </nav>
        <search>
          <form onSubmit={search}>
            <input
              name="q"
              type="search"
              aria-label="Search for a job, a user or an account"
              placeholder="Job, user or account"
            />
          </form>
        </search>
        <p className="caller">
          {caller.user_name} <span className="faint">{caller.role}</span>
          {caller.known_by === "a token" && (
            <button type="button" onClick={signOut}>
              Sign out
            </button>
          )}
        </p>
      </header>
      <main id="content">
        <Shown />
      </main>
    </>
  );
}

function Empty() {
  return (
    <Page title="The ledger is empty" isDated={false}>
      <p className="empty">
        An operator fills it with <code>sledger collect</code> or <code>sledger import</code>.
      </p>
    </Page>
  );
}

function Missing() {
  return (
    <Page title="There is no such page" isDated={false}>
      <p className="empty">Choose one from the bar above.</p>
    </Page>
  );
}
