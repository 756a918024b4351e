"""Time `sledger sshare` on a year of jobs, and check its usage against DuckDB's sum of the runs.

    cargo build --release && python3 tests/bench/fairshare.py WORK_DIR

Each command is a new process, with no server.
"""

import argparse
import os
import shutil
import statistics
import sys
from pathlib import Path

from measuring import INVENTORY, SLEDGER, ask, dump_in, measure

NOW, NOW_S = "2025-12-31T18:00:00", 1_767_204_000
USERS = 1000
QUESTIONS = {
    "The whole tree": "-a",
    "With `-l`": "-a -l",
    "Beside another algorithm": "-a --algorithm classic",
    "Beside another half-life": "-a --half-life 14-0",
}
# Each second that a run held, decayed with the default half-life.
DECAYED = f"""
    WITH decay AS (SELECT -ln(1 - 0.693 / 604800) AS k)
    SELECT sum(cpus * (exp(k * (least(ended_at_s, {NOW_S}) - {NOW_S})) - exp(k * (started_at_s - {NOW_S}))) / k)
    FROM (SELECT cpus, epoch(started_at) AS started_at_s, epoch(ended_at) AS ended_at_s FROM jobs), decay
    WHERE started_at_s < {NOW_S}
"""


def associations() -> list[str]:
    """The tree that slurmdbd-baseline makes up, as sacctmgr lists it."""
    rows = ["Cluster|Account|User|ParentName|Share", "bench|root|||1", "bench|root|root||1"]
    rows += [f"bench|div{n}||root|1" for n in range(4)]
    rows += [f"bench|dept{n:02}||div{n % 4}|1" for n in range(16)]
    rows += [f"bench|lab{n:02}||dept{n % 16:02}|1" for n in range(80)]
    for n in range(USERS):
        labs = [n % 80, (n + 7) % 80] if n % 5 == 0 else [n % 80]
        rows += [f"bench|lab{lab:02}|u{n:04}||1" for lab in labs]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, metavar="WORK_DIR")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    os.environ["TZ"] = "UTC"
    dump, scratch = dump_in(args.work, args.jobs), args.work.resolve() / "fairshare"
    ledger, tree, out = scratch / "ledger", scratch / "tree.psv", scratch / "out.txt"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    tree.write_text("\n".join([*associations(), ""]))
    qos = scratch / "qos.psv"
    qos.write_text("Name|UsageFactor\nnormal|1\nhigh|1\nlow|1\nlong|1\n")
    sledger = [SLEDGER, "--data", ledger]
    measure(*sledger, "import", dump, INVENTORY, tree, qos, "--valid-from", "2024-01-01")

    sshare = [*sledger, "sshare", "--now", NOW]
    measure(*sshare, "-a", "-nP", "-o", "RawUsage", out=out)
    usage, expected = out.read_text().split(), float(ask(ledger, DECAYED)[0])
    if abs(int(usage[0]) - expected) > 1.1:
        sys.exit(f"the root's RawUsage is {usage[0]}, and should be {expected}")
    print(f"{len(usage)} associations.\n\n| | Median, s | Longest, s |\n|---|--:|--:|")
    for name, options in QUESTIONS.items():
        times_s = [measure(*sshare, *options.split()).wall_s for _ in range(args.rounds)]
        print(f"| {name} | {statistics.median(times_s):.3f} | {max(times_s):.3f} |")


if __name__ == "__main__":
    main()
