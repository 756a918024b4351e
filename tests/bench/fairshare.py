"""Time `sledger sshare` on a year of jobs, and check its usage against DuckDB's sum of the runs.

Each command is a new process, with no server.
"""

import sys

from measuring import SLEDGER, ask, emptied, measure, median_s, options
from year import copy_ledger

NOW, NOW_S = "2025-12-31T18:00:00", 1_767_204_000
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


def main() -> None:
    args = options(__doc__).parse_args()
    scratch = emptied(args.work / "scratch")
    ledger, out = copy_ledger(args.work, args.jobs, scratch / "ledger"), scratch / "out.txt"
    sshare = [SLEDGER, "--data", ledger, "sshare", "--now", NOW]
    measure(*sshare, "-a", "-nP", "-o", "RawUsage", out=out)
    usage, expected = out.read_text().split(), float(ask(ledger, DECAYED)[0])
    if abs(int(usage[0]) - expected) > 1.1:
        sys.exit(f"the root's RawUsage is {usage[0]}, and should be {expected}")
    print(f"{len(usage)} associations.\n\n| | Median, s |\n|---|--:|")
    for name, words in QUESTIONS.items():
        print(f"| {name} | {median_s(*sshare, *words.split()):.3f} |")


if __name__ == "__main__":
    main()
