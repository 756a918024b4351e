"""Time sledger beside DuckDB's plain read_csv, on a dump from a real slurmdbd.

    cargo build --release && python3 tests/bench/against_duckdb.py WORK_DIR

The dump is made once and kept in WORK_DIR. At a million jobs that takes ten minutes and 16 GB of
memory. Each round runs every measurement in turn, so that a busy machine slows them all alike.
"""

import argparse
import os
import shutil
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import duckdb
from measuring import INVENTORY, SLEDGER, Cost, ask, dump_in, measure

READ_CSV = """
import duckdb, sys
with duckdb.connect(sys.argv[1]) as db:
    db.execute("CREATE TABLE dump AS FROM read_csv(?)", [sys.argv[2]])
"""
# Elapsed is [D-]HH:MM:SS.
CPU_SECONDS = """
SELECT sum(NCPUS * (
    if(Elapsed LIKE '%-%', split_part(Elapsed, '-', 1)::BIGINT, 0) * 86400
    + epoch(Elapsed[-8:]::TIME)::BIGINT
)) FROM dump WHERE JobID NOT LIKE '%.%'
"""


def check_answers(plain: Path, ledger: Path) -> None:
    with duckdb.connect(plain, read_only=True) as db:
        expected = [str(db.sql(CPU_SECONDS).fetchall()[0][0]), "0"]
    found = ask(ledger, "SELECT sum(cpus * elapsed_s), (SELECT count(*) FROM findings) FROM jobs")
    if found != expected:
        sys.exit(f"CPU-seconds and findings are {found}, and should be {expected}")


def one_round(dump: Path, scratch: Path) -> dict[str, Cost]:
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    plain, bare, ledger = scratch / "plain.duckdb", scratch / "bare", scratch / "ledger"
    on_bare, on_ledger = [SLEDGER, "--data", bare], [SLEDGER, "--data", ledger]
    facts = [INVENTORY, "--valid-from", "2024-01-01"]
    costs = {
        "read_csv": measure(sys.executable, "-c", READ_CSV, plain, dump),
        "import": measure(*on_bare, "import", dump),
        "replay": measure(*on_bare, "replay"),
        "import with inventory": measure(*on_ledger, "import", dump, *facts),
    }
    check_answers(plain, ledger)
    (job,) = ask(ledger, "SELECT median(job_id)::BIGINT FROM jobs WHERE gpus > 0")
    change = ["--all-runs", "--set", "account=lab00", "--reason", "benchmark"]
    costs["correct one job"] = measure(*on_ledger, "correct", "job", job, *change)
    costs["sacct, one job"] = measure(*on_ledger, "sacct", "-j", job)
    costs["a year's usage by user"] = measure(*on_ledger, "report", "usage", "--by", "user")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, metavar="WORK_DIR")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    os.environ["TZ"] = "UTC"
    dump, scratch = dump_in(args.work, args.jobs), args.work / "scratch"

    rounds: dict[str, list[Cost]] = defaultdict(list)
    for _ in range(args.rounds):
        for name, cost in one_round(dump, scratch).items():
            print(name, cost, file=sys.stderr)
            rounds[name].append(cost)

    print("| Median | CPU, s | Wall, s | Peak memory, MB |\n|---|--:|--:|--:|")
    for name, costs in rounds.items():
        cpu_s = statistics.median(cost.cpu_s for cost in costs)
        wall_s = statistics.median(cost.wall_s for cost in costs)
        print(f"| {name} | {cpu_s:.2f} | {wall_s:.2f} | {max(c.peak_mb for c in costs):.0f} |")
    print("\n| Ratio in each round | CPU | Wall |\n|---|---|---|")
    for a, b in ("import", "read_csv"), ("replay", "import"), ("import with inventory", "import"):
        pairs = list(zip(rounds[a], rounds[b], strict=True))
        cpu = ", ".join(f"{x.cpu_s / y.cpu_s:.2f}" for x, y in pairs)
        wall = ", ".join(f"{x.wall_s / y.wall_s:.2f}" for x, y in pairs)
        print(f"| {a} / {b} | {cpu} | {wall} |")
    journal = sum(file.stat().st_size for file in (scratch / "bare/journal").iterdir())
    sizes = [dump.stat().st_size, journal, (scratch / "bare/store.duckdb").stat().st_size]
    print("\nDump {:.0f} MB, journal {:.0f} MB, store {:.0f} MB.".format(*(n / 1e6 for n in sizes)))


if __name__ == "__main__":
    main()
