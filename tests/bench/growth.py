"""Time one small change to a ledger with little history, and the same change to one with much.

Each is a new process. Statements and closings use the synthetic year.
"""

import shutil
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path

import live_site
from large_site import stamp
from live_site import DAY_S, FIRST_AT
from measuring import SLEDGER, emptied, measure, median_s, options
from year import copy_ledger

NOW = FIRST_AT + 181 * DAY_S
HEAD = "JobID|Cluster|User|Account|State|Submit|Start|End|ElapsedRaw|AllocTRES"
ROUNDS = 5


def row(job: object, start: int, length_s: int, state: str = "COMPLETED", wait_s: int = 0) -> str:
    end = "Unknown" if state == "RUNNING" else start + length_s
    user = "" if "." in str(job) else f"u{start % 1000}"
    times = f"{start - wait_s}|{start}|{end}|{length_s}"
    return f"{job}|{live_site.CLUSTER}|{user}|a1|{state}|{times}|billing=4,cpu=4,mem=8G,node=1"


def import_s(ledger: Path, rows: Iterable[str]) -> float:
    file = ledger.with_suffix(".psv")
    file.write_text("\n".join([HEAD, *rows, ""]))
    return measure(SLEDGER, "--data", ledger, "import", file).wall_s


def changes_s(ledger: Path, change: Callable[[int], list[str]]) -> float:
    return statistics.median(import_s(ledger, change(number)) for number in range(1, ROUNDS + 1))


def update_s(ledger: Path, age_s: int) -> float:
    """A running job is seen again a minute later, at a site of 1,000 jobs a day."""
    history = (
        row(100 + n, FIRST_AT + n * DAY_S // 1000, 3600 * (1 + n % 8)) for n in range(180_000)
    )
    import_s(ledger, [*history, row(7, NOW - age_s, age_s, "RUNNING")])
    return changes_s(ledger, lambda n: [row(7, NOW - age_s, age_s + 60 * n, "RUNNING")])


def after_listings_s(ledger: Path, weeks: int) -> float:
    file = ledger.with_suffix(".psv")
    for week in range(weeks):
        live_site.write_associations(week, file)
        valid_from = stamp(FIRST_AT + week * 7 * DAY_S)
        measure(SLEDGER, "--data", ledger, "import", file, "--valid-from", valid_from)
    return changes_s(ledger, lambda n: [row(n, NOW + n, 60)])


def next_run_s(ledger: Path, runs: int) -> float:
    def run(number: int) -> list[str]:
        start = FIRST_AT + 600 * number
        return [
            row(7, start, 30, wait_s=570),
            row("7.batch", start, 30),
            row("7.extern", start, 30),
        ]

    import_s(ledger, (line for number in range(runs) for line in run(number)))
    return changes_s(ledger, lambda n: run(runs - 1 + n))


def next_step_s(ledger: Path, steps: int) -> float:
    def step(number: int) -> str:
        return row(f"7.{number}", FIRST_AT + number, 1)

    import_s(ledger, [row(7, FIRST_AT, 0, "RUNNING"), *map(step, range(steps))])
    return changes_s(ledger, lambda n: [step(steps - 1 + n)])


def statements(ledger: Path) -> None:
    """Each statement is of the month after the last closed one."""
    sledger = [SLEDGER, "--data", ledger]
    measure(*sledger, "rate", "set", *live_site.PRICES, "--from=2025-01-01", "--reason=prices")
    statements_s, closings_s = [], []
    for month in [*(f"2025-{number:02}" for number in range(1, 13)), "2026-01"]:
        statements_s.append(median_s(*sledger, "statement", month, rounds=3))
        if month < "2026":
            closings_s.append(measure(*sledger, "close", month).wall_s)
    show("A statement, after no closing and after 5", statements_s[0], statements_s[5])
    show("The same, after 11", statements_s[0], statements_s[11])
    show("The same, after 12, of a month with few jobs", statements_s[0], statements_s[12])
    show("The first closing, and the twelfth", closings_s[0], closings_s[-1])


def show(name: str, little_s: float, much_s: float) -> None:
    print(f"| {name} | {little_s:.2f} | {much_s:.2f} | {much_s / little_s:.2f} |", flush=True)


def main() -> None:
    args = options(__doc__).parse_args()
    scratch = emptied(args.work / "scratch")
    print("| | Little, s | Much, s | Ratio |\n|---|--:|--:|--:|")
    for name, change_s, amounts in [
        ("An update to a job of an hour, and of 180 days", update_s, (3600, 180 * DAY_S)),
        ("A job, after 1 weekly listing and after 12", after_listings_s, (1, 12)),
        ("One more run, after 100 and after 50,000", next_run_s, (100, 50_000)),
        ("One more step, after 300 and after 100,000", next_step_s, (300, 100_000)),
    ]:
        show(name, *(change_s(scratch / str(amount), amount) for amount in amounts))
    statements(copy_ledger(args.work, args.jobs, scratch / "year"))
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
