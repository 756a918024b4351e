"""Driving the portal, and holding what it shows to what its commands give."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, expect, sync_playwright

SLEDGER = Path(sys.argv[1])
AXE = Path(__file__).parents[3] / "services/portal/node_modules/axe-core/axe.min.js"
WCAG_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
expect.set_options(timeout=120_000)

# Each panel's command, and the exact values of each row or figure that it shows.
SHOWN = """() => [...document.querySelectorAll('.panel:has(footer)')].map((panel) => {
    const exact = (cell) => {
        const it = cell.querySelector('data, time, bdi');
        const value = it?.value ? Number(it.value) : (it?.dateTime ?? it?.textContent);
        return it ? [[cell.dataset.column, value]] : [];
    };
    const rows = [...panel.querySelectorAll('tbody tr')].map((row) => [...row.cells]);
    const figures = [...panel.querySelectorAll(':not(td)[data-column]')].map((it) => [it]);
    return {
        command: panel.querySelector('footer .command').textContent,
        text: panel.querySelector('pre')?.textContent,
        isEmpty: Boolean(panel.querySelector('.empty')),
        rows: [...rows, ...figures].map((cells) => Object.fromEntries(cells.flatMap(exact))),
    };
})"""


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=program, args=["--no-sandbox"])


@contextmanager
def running(*arguments: str) -> Iterator[subprocess.Popen[str]]:
    command = [str(SLEDGER), *arguments, "--listen=127.0.0.1:0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            yield server
        finally:
            server.terminate()


def line_with(words: str, server: subprocess.Popen[str]) -> str:
    """The last word of the server's next line that has them."""
    assert server.stdout
    return next(line for line in server.stdout if words in line).split()[-1]


class Reader:
    def __init__(self, browser: Browser, url: str, token: str, *, on_phone: bool = False) -> None:
        self.url, self.token, self.faults = url, token, list[str]()
        self.page: Page = browser.new_page(
            viewport={"width": 360 if on_phone else 1280, "height": 800},
            color_scheme="dark" if on_phone else "light",
            locale="en-GB",
            # Times must not follow the browser's zone.
            timezone_id="Pacific/Auckland",
        )
        self.page.set_default_timeout(120_000)
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        self.page.on("console", lambda it: self.note(it.text, "Security Policy" in it.text))
        self.page.on("request", lambda it: self.note(it.url, not it.url.startswith(url)))

    def note(self, fault: str, is_one: bool) -> None:
        self.faults += [fault] * is_one

    def open(self, query: str) -> None:
        self.page.goto(f"{self.url}/?token={self.token}&{query}")
        assert "token" not in self.page.url
        self.settle()

    def settle(self, title: str = "") -> None:
        expect(self.page.locator("#content h1")).to_contain_text(title)
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)
        assert not self.faults, self.faults

    def check_access(self) -> None:
        self.page.evaluate(AXE.read_text())
        run = "tags => axe.run({ runOnly: tags, resultTypes: ['violations'] })"
        found = self.page.evaluate(run, WCAG_AA)["violations"]
        assert not found, (self.page.url, [(it["id"], it["nodes"][0]["html"]) for it in found])
        overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
        assert self.page.evaluate(overflow) == 0, self.page.url

    def run(self, command: str) -> str:
        """As the same caller, in a real shell."""
        path = f"{SLEDGER.parent}:{os.environ['PATH']}"
        caller = {"PATH": path, "SLEDGER_SERVER": self.url, "SLEDGER_TOKEN": self.token}
        ran = subprocess.run(
            ["sh", "-c", command],
            check=False,
            env=os.environ | caller,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, (command, ran.stderr)
        return ran.stdout

    def check_against_commands(self) -> int:
        """Gives how many values were compared."""
        compared = 0
        for panel in self.page.evaluate(SHOWN):
            command, rows = panel["command"], panel["rows"]
            if panel.get("text"):
                assert panel["text"] == self.run(command)
            elif " sshare " in command:
                listed = self.run(f"{command} -nP -o Account,FairShare").replace(" ", "")
                for row in rows:
                    assert f"{row['account']}|{row['fair_share']:.6f}" in listed.split(), row
            else:
                given = json.loads(
                    self.run(command.replace(" --format table", "") + " --format json")
                )
                assert rows or panel["isEmpty"] or not given, command
                assert given or not rows, command
                for row in rows:
                    # The page joins a member's rows into one.
                    row = {
                        key: row[key]
                        for key in row
                        if "members" not in command or key not in ("role", "cluster")
                    }
                    assert any(agrees(row, it) for it in given), (command, row, given[:3])
                    compared += len(row)
        return compared


def agrees(shown: dict[str, object], given: dict[str, object]) -> bool:
    """A sum of floats may differ in its last digits from one run to the next."""
    return all(
        abs(value - other) <= 1e-9 * abs(value)
        if isinstance(value, float) and isinstance(other := given[column], float | int)
        else value == given[column]
        for column, value in shown.items()
    )
