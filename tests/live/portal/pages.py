"""Open each page of the synthetic year in each role, at a desk and on a phone."""

import json
import os

from browsing import Reader, chromium, line_with, running
from playwright.sync_api import expect

os.environ |= {"TZ": "Europe/Berlin", "SLEDGER_NOW": "2026-03-20T12:00"}
FIRST_PAGES = {
    "a director": "The centre",
    "an operator": "Operations",
    "a PI": "My accounts",
    "a user": "My jobs",
}
REFUSED = "This needs the role analyst"


def visit(reader: Reader, query: str, *, is_refused: bool = False) -> None:
    reader.open(query)
    expect(reader.page.locator(".banner")).to_contain_text("synthetic")
    if is_refused:
        expect(reader.page.get_by_role("alert").first).to_contain_text(REFUSED)
    else:
        expect(reader.page.locator(".failure")).to_have_count(0)
        assert reader.check_against_commands() > 0, query
    reader.check_access()


with running("demo", "--serve", "--jobs=1000") as server, chromium() as browser:
    links = {who: line_with(f"as {who},", server).split("/?token=") for who in FIRST_PAGES}
    for who, (url, token) in links.items():
        reader = Reader(browser, url, token, on_phone=who in ("an operator", "a user"))
        sees_all = who in ("a director", "an operator")
        reader.open("")
        reader.settle(FIRST_PAGES[who])
        own = "sledger jobs --user user02 --state completed --limit 1 --format json"
        job = json.loads(reader.run(own))[0]["job"]
        for query in (
            "page=centre",
            "page=account&account=lattice",
            "page=user&user=user02",
            "page=explore&measure=usage.cost&by=user&compare=previous",
            "page=runs",
            f"page=job&job={job}",
            "page=search&q=user0",
        ):
            visit(reader, query)
        for query in ("page=operations", "page=findings&kind=runaway-job"):
            visit(reader, query, is_refused=not sees_all)

        reader.open("page=centre")
        expect(reader.page.locator(".sight")).to_have_count(0 if sees_all else 1)

        reader.open("page=search&q=user")
        found = set(reader.page.locator("td[data-column=name]").all_inner_texts())
        # The PI leads the first account and the third.
        led = {f"user{number:02}" for number in (*range(1, 7), *range(13, 19))}
        assert found == {"a PI": led, "a user": {"user02"}}.get(who, found | led), (who, found)
        reader.page.close()
