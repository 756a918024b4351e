"""Time the portal in Chromium on the synthetic year: alone, and then beside others amid a stream.

Each of the others repeats what the browser asked for some page, six requests at a time, and then
reads for 30 s on average. Each has a login of their own, and one in ten is an analyst. Meanwhile
a second's jobs of a busy site are imported each second.
"""

import hashlib
import itertools
import random
import shutil
import statistics
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from measuring import SLEDGER, emptied, options, serving, synthetic_in
from playwright.sync_api import Page, sync_playwright

PEOPLE, READING_S, JOBS_A_SECOND, ROUNDS = 50, 30, 5, 7
NEW_JOB_IDS = itertools.count(9_000_000)
# Every sixth user is a PI, from the first on.
LOGINS = [f"analyst{n}" if n % 10 == 0 else f"user{n:02}" for n in range(1, PEOPLE + 1)]
# Who opens which page, and what they then click on.
VISITS = {
    "A user's page": ("user02", "", ".figure a"),
    "A PI's page": ("user01", "", ".figure a"),
    "The centre": ("analyst10", "", ".figure a"),
    "Operations": ("analyst10", "page=operations", "td[data-column=findings] a"),
    "Explore by department": ("analyst10", "page=explore&by=department", "td a"),
    "A search for a job": ("analyst10", "page=search&q=150000", "td a"),
}
SETTLED = """() => new Promise((resolve) => {
    const look = () => document.querySelector('#content') && !document.querySelector('[aria-busy=true]')
        ? resolve(document.querySelector('.failure')?.textContent) : setTimeout(look, 10);
    setTimeout(look);
})"""


def token_table(login: str) -> str:
    role, digest = login.rstrip("0123456789"), hashlib.sha256(login.encode()).hexdigest()
    return f"[[access.token]]\nuser = '{login}'\nrole = '{role}'\nsha256 = '{digest}'\n"


def visit_s(page: Page, url: str, login: str, query: str, target: str) -> tuple[float, float]:
    began = time.monotonic()
    page.goto(f"{url}/?token={login}&{query}")
    assert not page.evaluate(SETTLED)
    loaded = time.monotonic()
    page.evaluate("target => document.querySelector(target).click()", target)
    assert not page.evaluate(SETTLED)
    return loaded - began, time.monotonic() - loaded


def read_along(login: str, asked: dict[str, list[str]], is_over: threading.Event) -> None:
    def get(address: str) -> None:
        address = address.replace("user02", login)
        request = urllib.request.Request(address, headers={"Authorization": f"Bearer {login}"})
        with urllib.request.urlopen(request) as answer:
            answer.read()

    rng = random.Random(login)
    own = [name for name, (who, *_) in VISITS.items() if who[0] == login[0]]
    with ThreadPoolExecutor(6) as pool:
        while not is_over.wait(rng.uniform(0, 2 * READING_S)):
            list(pool.map(get, asked[rng.choice(own) + rng.choice(["", " click"])]))


def import_new_jobs(ledger: Path) -> None:
    now = int(time.time())
    rows = [
        f"{job_id}|user03|lattice|{now - 600}|{now}|COMPLETED|cpu=1,node=1,billing=1\n"
        for job_id in itertools.islice(NEW_JOB_IDS, JOBS_A_SECOND)
    ]
    dump = "JobID|User|Account|Start|End|State|AllocTRES\n" + "".join(rows)
    command = [str(SLEDGER), f"--data={ledger}", "import", "-", "--cluster=north"]
    subprocess.run(command, input=dump, text=True, check=True, capture_output=True)


def stream(ledger: Path, is_over: threading.Event) -> None:
    while not is_over.wait(1):
        import_new_jobs(ledger)


def medians_s(page: Page, url: str, before_each: Callable[[], None]) -> dict[str, list[float]]:
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in VISITS}
    for _ in range(ROUNDS):
        for name, visit in VISITS.items():
            before_each()
            times[name].append(visit_s(page, url, *visit))
    return {
        name: [statistics.median(it) for it in zip(*own, strict=True)]
        for name, own in times.items()
    }


def requests_of(page: Page, url: str) -> dict[str, list[str]]:
    """What each page asks as it loads, and after its click."""
    asked = {}
    for name, visit in VISITS.items():
        visit_s(page, url, *visit)
        entries = page.evaluate("performance.getEntriesByType('resource').map((it) => it.name)")
        addresses = [it for it in entries if "/v1/" in it]
        page.goto(f"{url}/?token={visit[0]}&{visit[1]}")
        page.evaluate(SETTLED)
        loading = page.evaluate("performance.getEntriesByType('resource').map((it) => it.name)")
        asked[name] = [it for it in addresses if it in loading]
        asked[f"{name} click"] = [it for it in addresses if it not in loading]
    return asked


def main() -> None:
    args = options(__doc__).parse_args()
    ledger = emptied(args.work / "scratch") / "ledger"
    shutil.copytree(synthetic_in(args.work, args.jobs), ledger)
    with (
        serving(ledger, settings="".join(map(token_table, LOGINS))) as server,
        sync_playwright() as playwright,
        ThreadPoolExecutor(PEOPLE + 1) as pool,
    ):
        program, is_over = shutil.which("chromium"), threading.Event()
        page = playwright.chromium.launch(executable_path=program, args=["--no-sandbox"]).new_page()
        page.set_default_timeout(0)
        asked = requests_of(page, server.url)
        # New jobs keep the server from using what it worked out for an earlier visit.
        alone = medians_s(page, server.url, partial(import_new_jobs, ledger))
        work = [partial(read_along, login, asked) for login in LOGINS[2:]]
        others = [pool.submit(it, is_over) for it in [*work, partial(stream, ledger)]]
        try:
            # The others begin one by one, and ask at their full rate only after this.
            time.sleep(2 * READING_S)
            crowded = medians_s(page, server.url, partial(time.sleep, 1))
        finally:
            is_over.set()
        for other in others:
            other.result()
    print(
        f"| Seconds | Page, alone | Click, alone | Page, {PEOPLE} people | Click, {PEOPLE} people |"
    )
    print("|---|--:|--:|--:|--:|")
    for name in VISITS:
        print(f"| {name} |", *(f"{it:.2f} |" for it in alone[name] + crowded[name]))


if __name__ == "__main__":
    main()
