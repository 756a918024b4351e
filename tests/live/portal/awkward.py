"""Click through a small ledger whose figures are known by arithmetic, and then let things fail."""

import csv
import io
import subprocess

from browsing import SLEDGER, Reader, chromium, line_with, running
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>'\"$(id)&a,b"
JOBS = f"""JobID|JobName|User|Account|Start|End|State|AllocTRES
1|{MARKUP}|ada|optics|2025-02-28T12:00:00|2025-03-01T12:00:00|COMPLETED|cpu=10
2|b|ada|optics|2025-03-10T00:00:00|2025-03-10T01:00:00|COMPLETED|cpu=7
3|c|bo|optics|2025-03-31T22:00:00|2025-04-01T05:00:00|COMPLETED|cpu=3
4|d|cy|genomes|2025-03-05T00:00:00|2025-03-05T01:00:00|COMPLETED|cpu=1
"""
MANY = "".join(
    f"9_{task}|e|cy|genomes|2025-04-05T00:00:00|2025-04-05T01:00:00|COMPLETED|cpu=2\n"
    for task in range(60)
)
MARCH = "from=2025-03-01&to=2025-04-01"


def sledger(*arguments: str, text: str = "") -> str:
    command = [str(SLEDGER), *arguments]
    return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout


def listed_hours(reader: Reader) -> dict[str, float]:
    """By job, as both the page and its CSV have them."""
    page = reader.page
    reader.settle("The runs behind a figure")
    panel = page.get_by_role("article", name="Runs")
    with page.expect_download() as download:
        panel.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text()))
    hours = {row["job"]: float(row["cpu_hours"]) for row in rows}
    expect(page.locator(".figure data")).to_have_text(f"{sum(hours.values()):,.2f}")
    expect(panel.locator("td[data-column=job]")).to_have_text(list(hours)[:50])
    return hours


def drill(reader: Reader) -> None:
    page = reader.page
    reader.open(f"page=explore&by=department&compare=previous&{MARCH}")
    expect(page.locator(".basis")).to_contain_text("Asia/Tokyo")
    page.get_by_role("link", name="120.00").click()
    assert listed_hours(reader) == {"1": 120}
    page.go_back()
    page.get_by_role("link", name="133.00").click()
    assert listed_hours(reader) == {"1": 120, "2": 7, "3": 6}
    page.go_back()
    for name, title in (MARKUP, "CPU hours by account"), ("optics", "CPU hours by user"):
        page.get_by_role("cell").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", name=title)).to_be_visible()
        reader.settle()
    page.reload()
    reader.settle()
    assert reader.check_against_commands() > 0
    # The first bar is ada's.
    page.locator("canvas").click(position={"x": 200, "y": 15})
    assert listed_hours(reader) == {"1": 120, "2": 7}

    reader.open("page=explore&over=month&from=2025-03-31&to=2025-04-20")
    page.get_by_role("link", name="135.00").click()
    assert listed_hours(reader) == {"3": 15} | {f"9_{task}": 2 for task in range(60)}
    page.get_by_role("link", name="Next page").click()
    expect(page.locator("td[data-column=job]")).to_have_count(11)


def use_the_keyboard(reader: Reader) -> None:
    page = reader.page

    def tab_to(selector: str) -> None:
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"{selector} is out of the keyboard's reach")

    reader.open("page=runs")
    tab_to("input[type=search]")
    page.keyboard.type("1.batch\n")
    reader.settle("Search for 1.batch")
    tab_to("td a")
    page.keyboard.press("Enter")
    reader.settle("Job 1")
    expect(page.locator("h1")).to_be_focused()
    expect(page.locator("td[data-column=started_at]").first).to_have_text("2025-02-28 12:00:00")
    expect(page.locator("td[data-column=name]").first).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def fail(reader: Reader, server: subprocess.Popen[str]) -> None:
    page = reader.page
    for query, words in (
        ("page=explore&from=2024-01-01&to=2024-02-01", "0.00"),
        ("page=explore&by=user&from=2024-01-01&to=2024-02-01", "Nothing that this counts ran"),
        ("page=explore&measure=usage.cost", "The ledger has no prices"),
        ("from=2025-03-02&to=2025-03-01", "ends before it begins"),
        ("page=explore&from=soon", '"soon" is not a time'),
        ("page=explore&cluster=<b>", "no cluster <b>"),
        ("job=77", "no job 77"),
        ("page=nowhere", "no such page"),
    ):
        reader.open(query)
        expect(page.locator("main")).to_contain_text(words, timeout=1000)

    # Signing out in another tab ends this one's sign-in too.
    page.evaluate("fetch('session', { method: 'DELETE' })")
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("alert")).to_contain_text("expired")
    reader.check_access()
    page.get_by_label("Token").fill(sledger("login").strip())
    page.get_by_role("button", name="Sign in").click()
    reader.settle("Runs")

    server.terminate()
    server.wait()
    page.get_by_role("link", name="Explore").click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")


sledger("import", "-", "--cluster=west", "--timezone=Asia/Tokyo", text=JOBS + MANY)
sledger("account", "set", "optics", f"department={MARKUP}", "--from=2025-01-01", "--reason=r")
with running("serve") as server, chromium() as browser:
    reader = Reader(browser, line_with("/metrics on", server), sledger("login").strip())
    drill(reader)
    use_the_keyboard(reader)
    fail(reader, server)
