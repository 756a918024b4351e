"""Drive the dashboard of the demo's ledger, which also has a job with markup in its names."""

import os
import re
import shutil
import sys
from typing import Any

from playwright.sync_api import Page, expect, sync_playwright

URL, MARKUP = sys.argv[1:]


def settle(page: Page, address: str) -> None:
    page.wait_for_url(re.compile(address))
    page.wait_for_selector("body[aria-busy=false]", timeout=120_000)


def drawn(page: Page, panel: str) -> Any:
    return page.locator(f"#{panel} canvas").evaluate("""canvas => {
        const { labels, datasets } = Chart.getChart(canvas).data;
        return { labels, series: Object.fromEntries(datasets.map((it) => [it.label, it.data])) };
    }""")


def drive(page: Page) -> None:
    page.goto(f"{URL}/?token={os.environ['SLEDGER_TOKEN']}")
    settle(page, "cluster=lab&from=2026-12-25&to=2026-12-26")
    assert "token" not in page.url
    assert sorted(drawn(page, "usage")["series"]) == ["biology", "physics", "teaching"]
    assert abs(sum(it[12] for it in drawn(page, "utilization")["series"].values()) - 1) < 1e-9
    assert drawn(page, "gpus")["labels"] == ["gtx1080ti", "rtx2080ti"]
    expect(page.locator("#clusters tbody tr")).to_have_count(3)
    expect(page.locator("#shares")).to_contain_text("carol")
    page.get_by_role("button", name="science").click()
    expect(page.locator("#shares")).not_to_contain_text("carol")

    page.locator("#findings").get_by_role("link", name="40").click()
    settle(page, "job=40")
    expect(page.locator("#job pre")).to_contain_text("Job 40 on cluster lab")
    assert "40.batch " in drawn(page, "job")["labels"]

    page.get_by_label("From").fill("2025-03-01")
    page.get_by_label("Through").fill("2025-03-31")
    page.locator("select").select_option("east")
    settle(page, "cluster=east&from=2025-03-01&to=2025-04-01")
    # 600 CPUs for two hours, on the month's first day.
    expect(page.locator("#totals strong").first).to_have_text("1.2K")
    assert drawn(page, "usage")["series"] == {MARKUP: [1200] + [None] * 30}
    page.get_by_label("Job id").fill("7")
    page.get_by_role("button", name="Find").click()
    settle(page, "job=7")
    for panel in ("job", "waste"):
        expect(page.locator(f"#{panel}")).to_contain_text(MARKUP)
    expect(page.locator("main img, .failure")).to_have_count(0)

    page.goto(f"{URL}/?cluster={MARKUP}")
    expect(page.locator(".failure")).to_have_text(f"The ledger has no cluster {MARKUP}.")


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab, faults = browser.new_page(), list[object]()
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: faults.append(dialog))
    tab.on("request", lambda it: None if it.url.startswith(URL) else faults.append(it))
    drive(tab)
    assert not faults, faults
