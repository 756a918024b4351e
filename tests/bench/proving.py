"""Time the proof of a month against a real slurmdbd that holds a year, and count its queries.

The baseline has no controller, so scripts stand in for scontrol, sdiag and squeue. They say that
nothing is queued, and give the id that follows the year's last job.
"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from measuring import SLEDGER, ask, emptied, measure, options
from year import slurmdbd

MONTH = "2025-06"
RUNS_IN_MONTH = """
    SELECT count(*) FROM acct.bench_job_table
    WHERE time_start >= 1748736000 AND time_start < 1751328000
"""


def database(site: Path, query: str) -> str:
    command = ["mariadb", "--no-defaults", f"--socket={site}/db.sock", "-NBe", query]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def statements_so_far(site: Path) -> int:
    return int(database(site, "SHOW GLOBAL STATUS LIKE 'Questions'").split()[1])


def counted_commands(site: Path, folder: Path, calls: Path) -> None:
    """Each adds its name to `calls`."""
    next_id = database(site, "SELECT max(id_job) + 1 FROM acct.bench_job_table")
    config = f"ClusterName = bench\nFirstJobId = 1000\nNEXT_JOB_ID = {next_id}"
    scripts = {name: f'exec {site}/bin/{name} "$@"' for name in ("sacct", "sacctmgr", "sreport")}
    scripts |= {
        "scontrol": f"echo '{config}'",
        "sdiag": "echo 'DBD Agent queue size: 0'",
        "squeue": "",
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\necho {name} >> {calls}\n{script}\n")
        (folder / name).chmod(0o755)


def main() -> None:
    args = options(__doc__).parse_args()
    scratch = emptied(args.work / "scratch")
    ledger, calls, config = scratch / "ledger", scratch / "calls", scratch / "sledger.toml"
    config.write_text(f"[collect]\nslurm_bin = '{scratch}/bin'\n")
    with slurmdbd(args.work, args.jobs) as site:
        counted_commands(site, emptied(scratch / "bin"), calls)
        names = {f"NSS_WRAPPER_{file.upper()}": f"{site}/{file}" for file in ("passwd", "group")}
        os.environ.update(names, LD_PRELOAD="libnss_wrapper.so")
        url = f"mysql://root@localhost/acct?socket={site}/db.sock"
        measure(SLEDGER, "--data", ledger, "import", url)

        before = statements_so_far(site)
        verify = ["verify", "--against-slurm", MONTH, "--config", config]
        cost = measure(SLEDGER, "--data", ledger, *verify, out=scratch / "answer")
        statements = statements_so_far(site) - before
        expected = ["30", database(site, RUNS_IN_MONTH)]

    proved = ask(ledger, "SELECT count(*), sum(runs) FROM proofs WHERE verdict = 'proved'")
    if proved != expected or "Fetched" in (scratch / "answer").read_text():
        sys.exit(f"proved days and runs: {proved}, and slurmdbd has {expected}; see {scratch}")
    commands = Counter(calls.read_text().split())
    print(f"{MONTH}, {proved[1]} runs: {cost.wall_s:.1f} s, {cost.peak_mb:.0f} MB at the peak.")
    print(f"Commands: {', '.join(f'{count} {name}' for name, count in commands.most_common())}.")
    print(f"Statements that slurmdbd sent to MariaDB: {statements}.")


if __name__ == "__main__":
    main()
