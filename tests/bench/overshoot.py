"""Measure how far a project gets past its grant, with a queue that never empties. Needs root.

Each case has a lab of its own, and all run at once. Jobs of 4 CPUs run for 50 s of their one
minute, on 64 CPUs. The collector and `budget enforce --follow` have their default intervals of 60 s.
The usage is taken from Slurm's own sacct.
"""

import argparse
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from measuring import ROOT, SLEDGER, emptied, serving

LAB = ROOT / "tests/lab/slurm-lab"
GRANT_MINUTES, CPUS, QUEUED_JOBS = 120, 64, 150
RELEASES = {"22.05": "", "26.05": "forky"}
# Each with its half-life, and what is done once most of the grant is used.
CASES = {
    "no decay": ("0", "true"),
    "half-life of 5 minutes": ("5", "true"),
    "reset of usage": ("0", "sacctmgr -i modify account physics set RawUsage=0"),
    "restart of the controller": ("0", "pkill -x slurmctld; sleep 5; slurmctld"),
}
QUIET_S = 200


def run(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def used_minutes(lab: Path) -> float:
    seconds = run(LAB, "run", lab, "sacct", "-anPX", "-A", "physics", "-o", "CPUTimeRAW")
    return sum(map(int, seconds.split())) / 60


def flood(lab: Path, disturbance: str) -> float:
    """Gives the CPU-minutes that were used by the time that nothing more starts."""
    sbatch = ["sbatch", "-A", "physics", "-p", "cpu,gpu", "-c4", "-t1", "--wrap", "sleep 50"]
    run(LAB, "run", lab, "-u", "bob", *sbatch, f"--array=1-{QUEUED_JOBS}")
    used, grew_at, is_disturbed = 0.0, time.monotonic(), False
    while time.monotonic() - grew_at < QUIET_S:
        time.sleep(5)
        before, used = used, used_minutes(lab)
        grew_at = time.monotonic() if used > before else grew_at
        if used > GRANT_MINUTES * 0.7 and not is_disturbed:
            run(LAB, "run", lab, "bash", "-c", disturbance)
            is_disturbed = True
    return used


def overshoot_minutes(folder: Path, port: int, release: str, case: str) -> float:
    (half_life, disturbance), lab, ledger = CASES[case], folder / "lab", folder / "ledger"
    settings = ["AccountingStorageEnforce=associations,limits,safe"]
    settings += [f"PriorityDecayHalfLife={half_life}", "PriorityUsageResetPeriod=NONE"]
    lines = [word for line in settings for word in ("--set", line)]
    run(LAB, "up", lab, "--release", RELEASES[release], "--port", port, *lines)
    config = folder / "sledger.toml"
    config.write_text(f"[collect]\nslurm_bin = '{lab}/bin'\n")
    sledger = [str(SLEDGER), "--data", str(ledger)]
    enforce = [*sledger, "budget", "enforce", f"--config={config}"]
    try:
        run(*sledger, "collect", f"--config={config}")
        period = ["--from=now-1hours", "--to=now+1days", "--reason=r"]
        run(*sledger, "budget", "grant", "physics", f"cpu={GRANT_MINUTES / 60}", *period)
        run(*enforce, "--apply")
        with (
            serving(ledger, "--collect", settings=config.read_text()),
            subprocess.Popen([*enforce, "--follow"], stdout=subprocess.DEVNULL) as follower,
        ):
            try:
                return flood(lab, disturbance) - GRANT_MINUTES
            finally:
                follower.terminate()
    finally:
        run(LAB, "down", lab)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder that everyone may enter")
    work, cases = parser.parse_args().work.resolve(), list(product(RELEASES, CASES))
    with ThreadPoolExecutor(len(cases)) as pool:
        results = []
        for number, case in enumerate(cases):
            folder, port = emptied(work / f"overshoot{number}"), 28_000 + 100 * number
            results.append(pool.submit(overshoot_minutes, folder, port, *case))
            time.sleep(20)
        print(f"| Slurm | Case | CPU-minutes past {GRANT_MINUTES} | Seconds of {CPUS} CPUs |")
        print("|---|---|--:|--:|")
        for (release, name), result in zip(cases, results, strict=True):
            minutes = result.result()
            print(f"| {release} | {name} | {minutes:.1f} | {minutes * 60 / CPUS:.0f} |")


if __name__ == "__main__":
    main()
