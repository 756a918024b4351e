"""Time `budget list` with 2,000 grants, and one account's balance through a server.

The year's users are spread over 500 accounts. Each has a grant of CPU-hours for the year, one that
renews each quarter, one of cost that renews each month, and one of GPU-hours with days of its own.
"""

import csv
import io
import random
import statistics
import subprocess
import time
import urllib.request
from decimal import Decimal
from pathlib import Path

import duckdb
import live_site
from invoicing import ACCOUNTS, REGROUP, total
from measuring import SLEDGER, Server, emptied, measure, median_s, options, serving
from year import dump_in

NOW = "--now=2026-01-20"


def write_grants(file: Path) -> None:
    dice = random.Random(1)
    rows = [["account", "unit", "amount", "from", "to", "renew", "carry_over", "name"]]
    for number in range(ACCOUNTS):
        start = f"2025-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
        for unit, most, first_day, renewal in [
            ("cpu", 60_000, "2025-01-01", ""),
            ("cpu", 20_000, "2025-01-01", "quarter"),
            ("cost", 500, "2025-01-01", "month"),
            ("gres/gpu", 2_000, start, ""),
        ]:
            amount = dice.randint(1, most)
            terms = [unit, str(amount), first_day, "2026-07-01", renewal]
            carry_over = str(amount // 2) if renewal else ""
            rows.append([f"project{number}", *terms, carry_over, renewal or "call"])
    with file.open("w", newline="") as out:
        csv.writer(out).writerows(rows)


def used(unit: str, *command: str | Path) -> Decimal:
    text = subprocess.run([*command, "--format=csv"], check=True, capture_output=True, text=True)
    rows = csv.DictReader(io.StringIO(text.stdout))
    return sum((Decimal(row["used"]) for row in rows if row["unit"] == unit), Decimal())


def served_s(server: Server, query: str) -> float:
    url = f"{server.url}/v1/budgets?now=2026-01-20&{query}"
    began = time.monotonic()
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {server.token}"})
    with urllib.request.urlopen(request) as answer:
        assert b"remaining" in answer.read()
    return time.monotonic() - began


def main() -> None:
    args = options(__doc__).parse_args()
    dump, scratch = dump_in(args.work, args.jobs), emptied(args.work / "scratch")
    sledger: list[str | Path] = [SLEDGER, "--data", scratch / "ledger"]
    duckdb.sql(REGROUP.format(accounts=ACCOUNTS, dump=dump, into=scratch / "year.psv"))
    write_grants(scratch / "grants.csv")
    measure(*sledger, "import", scratch / "year.psv", "--cluster=bench")
    measure(*sledger, "rate", "set", *live_site.PRICES, "--from=2024-01-01", "--reason=r")
    granting = measure(*sledger, "budget", "import", scratch / "grants.csv", "--new", "--reason=r")

    listing, report = [*sledger, "budget", "list", NOW], [*sledger, "report", "usage"]
    for unit, column in ("cpu", "cpu_hours"), ("gres/gpu", "gpu_hours"), ("cost", "cost"):
        drawn = used(unit, *listing, "--periods=all")
        assert abs(drawn - total(column, *report, "--to=2026-01-20")) < Decimal("0.01"), unit
    print("| | Wall, s |\n|---|--:|")
    print(f"| `budget import` | {granting.wall_s:.2f} |")
    print(f"| `budget list` | {median_s(*listing):.2f} |")
    print(f"| `budget statement` | {median_s(*sledger, 'budget', 'statement', '2025', NOW):.2f} |")
    with serving(scratch / "ledger") as server:
        each = [served_s(server, f"account=project{number}") for number in range(0, ACCOUNTS, 10)]
        print(f"| One account, served | {statistics.median(each):.3f} |")
        print(f"| All, served | {statistics.median(served_s(server, '') for _ in range(9)):.2f} |")


if __name__ == "__main__":
    main()
