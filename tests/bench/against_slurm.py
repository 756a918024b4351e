"""Time sledger beside real sacct and sreport, and check that they print the same.

    cargo build --release && python3 tests/bench/against_slurm.py WORK_DIR

The slurmdbd is filled once and kept in WORK_DIR/slurm. At a million jobs that takes half an hour,
and sacct needs 8 GB of memory. Each sledger command is a new process, with no server.
"""

import argparse
import filecmp
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from measuring import BASELINE, FIELDS, SLEDGER, Cost, ask, measure

DAY = "-S 2025-06-11 -E 2025-06-12"
MONTH = "-S 2025-06-01 -E 2025-07-01"
YEAR = "start=2025-01-01 end=2026-01-01"
EVERYTHING = ["-aDP", "-S", "2025-01-01", "-E", "2026-03-01", "-o"]


def questions(ledger: Path) -> list[tuple[str, int, str]]:
    """Each one's name, how many times faster than Slurm it should be, and its command."""
    (job,) = ask(ledger, "SELECT median(job_id)::BIGINT FROM jobs")
    (user,) = ask(ledger, "SELECT mode(user_name) FROM jobs WHERE month(started_at) = 6")
    return [
        ("One job", 1, f"sacct -j {job}"),
        ("The busiest user's month", 10, f"sacct -u {user} {MONTH}"),
        ("A day", 10, f"sacct -a {DAY}"),
        ("A day, `-X`", 10, f"sacct -a -X {DAY}"),
        ("A month", 10, f"sacct -a {MONTH}"),
        ("A month, `-X`", 10, f"sacct -a -X {MONTH}"),
        ("A month's failures", 10, f"sacct -a -s F {MONTH}"),
        ("A month's failures, `-X`", 10, f"sacct -a -X -s F {MONTH}"),
        ("A month on one node", 10, f"sacct -a -N n450 {MONTH}"),
        ("A month on one node, `-X`", 10, f"sacct -a -X -N n450 {MONTH}"),
        ("A month with 30 fields", 25, f"sacct -a -P {MONTH} -o {FIELDS}"),
        ("A year by account and user", 50, f"sreport cluster AccountUtilizationByUser {YEAR} -P"),
        ("A year's top users", 50, f"sreport user TopUsage {YEAR} -P"),
    ]


def race(command: str, work: Path, rounds: int) -> tuple[Cost, Cost]:
    """The costs of Slurm's and of sledger's round of median wall time."""
    name, *words = command.split()
    programs: dict[Path, list[object]] = {
        work / "theirs.txt": [work / "slurm/bin" / name],
        work / "ours.txt": [SLEDGER, "--data", work / "ledger", name],
    }
    costs: list[list[Cost]] = []
    # Slurm's slowest answers vary little, and are not repeated.
    while len(costs) < rounds and sum(theirs.wall_s for theirs, _ in costs) < 20:
        costs.append([measure(*program, *words, out=out) for out, program in programs.items()])
    filecmp.clear_cache()
    if not filecmp.cmp(work / "theirs.txt", work / "ours.txt", shallow=False):
        sys.exit(f"the answers to `{command}` differ: see theirs.txt and ours.txt")
    theirs, ours = (statistics.median_low(side) for side in zip(*costs, strict=True))
    return theirs, ours


def row(name: str, target: int | str, theirs: Cost, ours: Cost) -> None:
    ratio = theirs.wall_s / ours.wall_s
    print(
        f"| {name} | {theirs.wall_s:.2f} | {ours.wall_s:.3f} | {ratio:.1f} | {target} |", flush=True
    )


def compare(work: Path, rounds: int) -> None:
    shutil.rmtree(work / "ledger", ignore_errors=True)
    url = f"mysql://root@localhost/acct?socket={work}/slurm/db.sock"
    options = ["--valid-from", "2024-01-01", "--slurm-version", "22.05"]
    # Slurm's side is timed with the database's cache full, so this is too.
    checksum = "CHECKSUM TABLE acct.bench_job_table, acct.bench_step_table"
    measure("mariadb", "--no-defaults", f"--socket={work}/slurm/db.sock", "-e", checksum)
    backfill = measure(SLEDGER, "--data", work / "ledger", "import", url, *options)

    print("| | Slurm, s | sledger, s | Times faster | Target |\n|---|--:|--:|--:|--:|")
    for name, target, command in questions(work / "ledger"):
        row(name, target, *race(command, work, rounds))
    # Only with all its fields does a dump hold what a backfill does.
    dump = measure(work / "slurm/bin/sacct", *EVERYTHING, "ALL")
    row("The backfill, beside a dump", 5, dump, backfill)
    print(f"\nThe backfill took {backfill.cpu_s:.0f} s of CPU and {backfill.peak_mb:.0f} MB.")
    print(f"sacct's dump took {dump.peak_mb:.0f} MB.")
    for name, fields in ("30", FIELDS), ("all", "ALL"):
        ours = measure(SLEDGER, "--data", work / "ledger", "sacct", *EVERYTHING, fields)
        print(f"The year with {name} fields took {ours.wall_s:.0f} s and {ours.peak_mb:.0f} MB.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, metavar="WORK_DIR")
    parser.add_argument("--jobs", type=int, default=1_000_000, help="for a new WORK_DIR")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    work = args.work.resolve()
    site = work / "slurm"
    start = ["again", site] if site.exists() else ["up", site, "--jobs", str(args.jobs)]
    subprocess.run([BASELINE, *start], check=True)
    # Both sides look up the same synthetic users and groups.
    names = {f"NSS_WRAPPER_{file.upper()}": f"{site}/{file}" for file in ("passwd", "group")}
    os.environ.update(names, TZ="UTC", LD_PRELOAD="libnss_wrapper.so")
    try:
        compare(work, args.rounds)
    finally:
        subprocess.run([BASELINE, "down", site], check=True)


if __name__ == "__main__":
    main()
