"""Time sledger beside a real slurmdbd with MariaDB, and check that they agree.

The slurmdbd is filled once and kept in WORK_DIR. At a million jobs that takes half an hour, and
sacct needs 8 GB of memory.
"""

import filecmp
import os
import statistics
import sys
from pathlib import Path

from measuring import CLIENT, SLEDGER, ask, emptied, measure, options, serving, sizes_mb
from year import EVERYTHING, FIELDS, slurmdbd

DAY = "-S 2025-06-11 -E 2025-06-12"
MONTH = "-S 2025-06-01 -E 2025-07-01"
YEAR = "start=2025-01-01 end=2026-01-01"


def questions(ledger: Path) -> dict[str, str]:
    (job,) = ask(ledger, "SELECT median(job_id)::BIGINT FROM jobs")
    (user,) = ask(ledger, "SELECT mode(user_name) FROM jobs WHERE month(started_at) = 6")
    return {
        "One job": f"sacct -j {job}",
        "The busiest user's month": f"sacct -u {user} {MONTH}",
        "A day": f"sacct -a {DAY}",
        "A day, `-X`": f"sacct -a -X {DAY}",
        "A month": f"sacct -a {MONTH}",
        "A month, `-X`": f"sacct -a -X {MONTH}",
        "A month's failures": f"sacct -a -s F {MONTH}",
        "A month's failures, `-X`": f"sacct -a -X -s F {MONTH}",
        "A month on one node": f"sacct -a -N n450 {MONTH}",
        "A month on one node, `-X`": f"sacct -a -X -N n450 {MONTH}",
        "A month with 30 fields": f"sacct -a -P {MONTH} -o {FIELDS}",
        "A year's AccountUtilizationByUser": f"sreport cluster AccountUtilizationByUser {YEAR} -P",
        "A year's TopUsage": f"sreport user TopUsage {YEAR} -P",
    }


def race(command: str, site: Path, alone: Path, served: Path, rounds: int) -> list[float]:
    """The median wall time of Slurm's command, of sledger's, and of sledger-client's."""
    name, *words = command.split()
    programs = {
        site / "answer.txt": [str(site / "bin" / name)],
        alone.with_suffix(".txt"): [str(SLEDGER), "--data", str(alone), name],
        served.with_suffix(".txt"): [str(CLIENT), "--server", str(served / "read.sock"), name],
    }
    times_s: dict[Path, list[float]] = {out: [] for out in programs}
    for _ in range(rounds):
        for out, program in programs.items():
            # Slurm's slowest answers vary little, and are not repeated.
            if sum(times_s[out]) < 8:
                times_s[out].append(measure(*program, *words, out=out).wall_s)
    filecmp.clear_cache()
    theirs, *ours = programs
    if not all(filecmp.cmp(theirs, out, shallow=False) for out in ours):
        sys.exit(f"the answers to `{command}` differ: see {theirs} and {ours}")
    return [statistics.median(each) for each in times_s.values()]


def beside_slurm(site: Path, version: str, scratch: Path, rounds: int, with_dumps: bool) -> None:
    alone, served, socket = scratch / "alone", scratch / "served", site / "db.sock"
    facts = ["--valid-from", "2024-01-01", "--slurm-version", version]
    mariadb = ["mariadb", "--no-defaults", f"--socket={socket}", "-Ne"]
    # Both sides are timed with the database's cache full.
    measure(*mariadb, "CHECKSUM TABLE acct.bench_job_table, acct.bench_step_table")
    url = f"mysql://root@localhost/acct?socket={socket}"
    backfill = measure(SLEDGER, "--data", alone, "import", url, *facts)
    measure("cp", "-r", alone, served)
    # Or the first answers would be timed while that copy is written out.
    os.sync()

    print("| | Slurm, s | Alone, s | Times faster | Served, s | Times faster |")
    print("|---|--:|--:|--:|--:|--:|")
    with serving(served):
        for name, command in questions(alone).items():
            theirs_s, *ours = race(command, site, alone, served, rounds)
            cells = " | ".join(f"{ours_s:.3f} | {theirs_s / ours_s:.1f}" for ours_s in ours)
            print(f"| {name} | {theirs_s:.3f} | {cells} |", flush=True)

    size = "SELECT sum(data_length + index_length) FROM information_schema.tables"
    measure(*mariadb, f"{size} WHERE table_schema = 'acct'", out=scratch / "size")
    theirs_mb, (journal_mb, store_mb) = int((scratch / "size").read_text()) / 1e6, sizes_mb(alone)
    print(f"\nThe backfill took {backfill.wall_s:.0f} s and {backfill.peak_mb:.0f} MB.")
    print(f"MariaDB {theirs_mb:.0f} MB, journal {journal_mb:.0f} MB, store {store_mb:.0f} MB:")
    print(f"a share of {(journal_mb + store_mb) / theirs_mb:.2f}.")
    sledger, sacct = [str(SLEDGER), "--data", str(alone), "sacct"], [str(site / "bin/sacct")]
    dumps = [("sledger, 30 fields", sledger, FIELDS)]
    if with_dumps:
        dumps += [("sledger, all fields", sledger, "ALL"), ("sacct, all fields", sacct, "ALL")]
    for name, program, fields in dumps:
        cost = measure(*program, *EVERYTHING, fields)
        print(f"The whole year by {name}: {cost.wall_s:.0f} s and {cost.peak_mb:.0f} MB.")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--dumps", action="store_true", help="also time `-o ALL` of the year")
    parser.add_argument("--release", help="of Debian, such as forky, whose Slurm is the peer")
    args = parser.parse_args()
    scratch = emptied(args.work / "scratch")
    with slurmdbd(args.work, args.jobs, args.release) as site:
        # Both sides look up the same synthetic users and groups.
        names = {f"NSS_WRAPPER_{file.upper()}": f"{site}/{file}" for file in ("passwd", "group")}
        os.environ.update(names, LD_PRELOAD="libnss_wrapper.so")
        measure(site / "bin/sacct", "--version", out=scratch / "version")
        version = (scratch / "version").read_text().split()[-1]
        print(f"The peer is Slurm {version}.")
        beside_slurm(site, version, scratch, args.rounds, args.dumps)


if __name__ == "__main__":
    main()
