"""Importing a dump, beside DuckDB's plain read_csv and beside slurm2sql."""

import os
import shlex
import sqlite3
import sys
from pathlib import Path

import duckdb
from measuring import SLEDGER, Cost, ask, emptied, measure, median_s, options, rows, sizes_mb
from year import INVENTORY, dump_in, slurmdbd

READ_CSV = """
import duckdb, sys
with duckdb.connect(sys.argv[1]) as db:
    db.execute("CREATE TABLE dump AS FROM read_csv(?)", [sys.argv[2]])
"""
ASK = """
import duckdb, sys
duckdb.connect(sys.argv[1], read_only=True).execute(sys.argv[2]).fetchall()
"""
# Elapsed is [D-]HH:MM:SS.
CPU_SECONDS = """
SELECT "User", sum(NCPUS * (
    if(Elapsed LIKE '%-%', split_part(Elapsed, '-', 1)::BIGINT, 0) * 86400
    + epoch(Elapsed[-8:]::TIME)::BIGINT
))::VARCHAR FROM dump WHERE JobID NOT LIKE '%.%' GROUP BY ALL ORDER BY ALL
"""
BY_USER = "SELECT user_name, sum(cpus * elapsed_s) FROM jobs GROUP BY ALL ORDER BY ALL"


def show(costs: dict[str, Cost]) -> None:
    print("\n| | CPU, s | Wall, s | Peak memory, MB |\n|---|--:|--:|--:|")
    for name, cost in costs.items():
        print(f"| {name} | {cost.cpu_s:.2f} | {cost.wall_s:.2f} | {cost.peak_mb:.0f} |", flush=True)


def beside_duckdb(dump: Path, scratch: Path) -> None:
    plain, bare, ledger = scratch / "plain.duckdb", scratch / "bare", scratch / "full"
    on_bare, on_ledger = [SLEDGER, "--data", bare], [SLEDGER, "--data", ledger]
    facts = [INVENTORY, "--valid-from", "2024-01-01"]
    costs = {
        "read_csv": measure(sys.executable, "-c", READ_CSV, plain, dump),
        "import": measure(*on_bare, "import", dump),
        "replay": measure(*on_bare, "replay"),
        "import with inventory": measure(*on_ledger, "import", dump, *facts),
    }
    with duckdb.connect(plain, read_only=True) as db:
        if list(map(list, db.sql(CPU_SECONDS).fetchall())) != rows(ledger, BY_USER):
            sys.exit("the users' CPU-seconds are not DuckDB's sums of the dump")
    if ask(ledger, "SELECT count(*) FROM findings") != ["0"]:
        sys.exit("a faultless year has findings")
    (job,) = ask(ledger, "SELECT median(job_id)::BIGINT FROM jobs WHERE gpus > 0")
    change = ["--all-runs", "--set", "account=lab00", "--reason", "benchmark"]
    show(costs | {"correct one job": measure(*on_ledger, "correct", "job", job, *change)})
    for a, b in ("import", "read_csv"), ("replay", "import"), ("import with inventory", "import"):
        print(f"CPU time, {a} to {b}: {costs[a].cpu_s / costs[b].cpu_s:.2f}.")
    theirs_s = median_s(sys.executable, "-c", ASK, plain, CPU_SECONDS, rounds=3)
    ours_s = median_s(*on_ledger, "report", "usage", "--by", "user", rounds=3)
    print(f"The year by user: DuckDB {theirs_s:.2f} s, sledger {ours_s:.2f} s.")
    sizes = dump.stat().st_size / 1e6, *sizes_mb(bare)
    print("Dump {:.0f} MB, journal {:.0f} MB, store {:.0f} MB.".format(*sizes))


def beside_slurm2sql(site: Path, scratch: Path, window: list[str]) -> None:
    """Both read the same saved text, which is what slurm2sql asks sacct for."""
    dump, database, ledger = scratch / "month.txt", scratch / "month.sqlite", scratch / "month"
    saved, sacct = shlex.quote(str(dump)), shlex.quote(str(site / "bin/sacct"))
    stand_in = scratch / "sacct"
    slurm2sql = [
        "env",
        f"PATH={scratch}:{os.environ['PATH']}",
        "slurm2sql",
        database,
        "--",
        *window,
    ]
    for script in f'{sacct} "$@" >{saved}', f"cat {saved}":
        stand_in.write_text(f'#!/bin/sh\ncase $1 in -o) {script} ;; *) {sacct} "$@" ;; esac\n')
        stand_in.chmod(0o700)
        theirs = measure(*slurm2sql)
    ours = measure(SLEDGER, "--data", ledger, "import", dump, "--cluster", "bench")

    query = "SELECT JobID, NCPUS * Elapsed FROM allocations WHERE Start IS NOT NULL"
    expected = {(job, int(cpu_s)) for job, cpu_s in sqlite3.connect(database).execute(query)}
    found = rows(ledger, "SELECT job, cpus * elapsed_s FROM jobs WHERE started_at IS NOT NULL")
    if differing := expected ^ {(job, int(cpu_s)) for job, cpu_s in found}:
        sys.exit(f"slurm2sql and sledger differ: {sorted(differing)[:10]}")
    show({"slurm2sql": theirs, "import": ours})
    print(f"{len(found)} jobs, {theirs.wall_s / ours.wall_s:.1f} times slurm2sql's rate.")


def main() -> None:
    args = options(__doc__).parse_args()
    dump, scratch = dump_in(args.work, args.jobs), emptied(args.work / "scratch")
    beside_duckdb(dump, scratch)
    with slurmdbd(args.work, args.jobs) as site:
        beside_slurm2sql(site, scratch, ["-a", "-S", "2025-06-01", "-E", "2025-07-01"])


if __name__ == "__main__":
    main()
