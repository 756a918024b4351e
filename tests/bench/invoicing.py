"""Time a year's report by attributes, with cost, and a month's invoices for 500 accounts.

The synthetic year has fewer accounts, so its users are spread over 500 new ones.
"""

import csv
import io
import random
import subprocess
from decimal import Decimal
from pathlib import Path

import duckdb
import live_site
from measuring import SLEDGER, emptied, measure, median_s, options
from year import dump_in

ACCOUNTS = 500
REGROUP = """
    COPY (
        SELECT * REPLACE (
            if(User <> '', 'project' || try_cast(User[2:] AS INT) % {accounts}, '')
            AS Account
        )
        FROM read_csv('{dump}', delim = '|', quote = '', all_varchar = true)
    ) TO '{into}' (DELIMITER '|', QUOTE '')
"""


def write_attributes(file: Path) -> None:
    """One account in five gets another PI and charge code, each on a day of its own."""
    dice = random.Random(1)
    rows = [["account", "from", "pi", "department", "funder", "code"]]
    for number in range(ACCOUNTS):
        name, funder = f"project{number}", f"funder{number % 7}"
        rows.append([name, "2025-01-01", f"pi{number}", f"dept{number % 30}", funder, f"A{number}"])
        if number % 5 == 0:
            day = f"2025-{dice.randint(1, 12):02}-{dice.randint(2, 28):02}"
            rows.append([name, day, f"next{number}", "", "", f"B{number}"])
    with file.open("w", newline="") as out:
        csv.writer(out).writerows(rows)


def total(column: str, *command: str | Path) -> Decimal:
    text = subprocess.run([*command, "--format=csv"], check=True, capture_output=True, text=True)
    return sum(
        (Decimal(row[column]) for row in csv.DictReader(io.StringIO(text.stdout))), Decimal()
    )


def main() -> None:
    args = options(__doc__).parse_args()
    dump, scratch = dump_in(args.work, args.jobs), emptied(args.work / "scratch")
    sledger: list[str | Path] = [SLEDGER, "--data", scratch / "ledger"]
    duckdb.sql(REGROUP.format(accounts=ACCOUNTS, dump=dump, into=scratch / "year.psv"))
    write_attributes(scratch / "accounts.csv")
    measure(*sledger, "import", scratch / "year.psv", "--cluster=bench")
    measure(*sledger, "account", "import", scratch / "accounts.csv", "--new", "--reason=r")
    measure(*sledger, "centre", "set", "name=Centre", "currency=EUR", "--reason=r")
    for rate in live_site.PRICES, ["--factor=1.5", "--account=project1"]:
        measure(*sledger, "rate", "set", *rate, "--from=2025-01-01", "--reason=r")

    year = ["--from=2025-01-01", "--to=2026-01-01"]
    cost = total("cost", *sledger, "report", "usage", *year)
    print("| A year's | Wall, s |\n|---|--:|")
    for name, by in [
        *(("usage", by) for by in ["department", "pi", "funder,quarter", "size"]),
        *(("waits", "size,partition"), ("idle", "user,account"), ("idle", "pi"), ("waste", "pi")),
    ]:
        report = [*sledger, "report", name, f"--by={by}", *year]
        assert name != "usage" or abs(total("cost", *report) - cost) < Decimal("0.001"), by
        print(f"| `{name} --by {by}` | {median_s(*report, rounds=5):.2f} |", flush=True)

    closing = measure(*sledger, "close", "2025-06")
    invoices_s = median_s(*sledger, "invoice", "2025-06", "--into", scratch / "june", rounds=3)
    billed = total("amount", *sledger, "statement", "2025-06", "--totals")
    assert total("statement_amount", *sledger, "invoice", "2025-06") == billed
    count = len(list((scratch / "june").glob("*.html")))
    print(f"Closing June: {closing.wall_s:.2f} s. Its {count} invoices: {invoices_s:.2f} s.")


if __name__ == "__main__":
    main()
