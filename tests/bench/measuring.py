"""What the benchmarks share."""

import csv
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SLEDGER = ROOT / "target/release/sledger"
BASELINE = ROOT / "tests/lab/slurmdbd-baseline"
INVENTORY = ROOT / "tests/lab/baseline-slurm.conf"
FIELDS = (
    "JobID,JobIDRaw,Cluster,JobName,User,UID,Group,Account,Partition,QOS,State,ExitCode,Submit,"
    "Eligible,Start,End,Elapsed,Suspended,Timelimit,NNodes,NCPUS,NTasks,NodeList,ReqMem,ReqTRES,"
    "AllocTRES,TotalCPU,UserCPU,SystemCPU,MaxRSS"
)


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def measure(*command: object, out: Path = Path(os.devnull)) -> Cost:
    with out.open("wb") as file:
        began = time.monotonic()
        child = subprocess.Popen(list(map(str, command)), stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.monotonic() - began
    if status != 0:
        sys.exit(f"{command} failed")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def ask(ledger: Path, query: str) -> list[str]:
    command = [str(SLEDGER), "--data", str(ledger), "sql", "--format", "csv", query]
    answer = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return list(csv.reader(answer.splitlines()))[1]


def dump_in(work: Path, jobs: int) -> Path:
    """A year's dump from a real slurmdbd, which is made once."""
    work.mkdir(parents=True, exist_ok=True)
    dump = work.resolve() / f"{jobs}.psv"
    if dump.exists():
        return dump
    site, draft = dump.with_suffix(".slurm"), dump.with_suffix(".draft")
    shutil.rmtree(site, ignore_errors=True)
    subprocess.run([BASELINE, "up", site, "--jobs", str(jobs), "--no-rollup"], check=True)
    try:
        with draft.open("wb") as out:
            window = ["-S", "2025-01-01", "-E", "2026-03-01"]
            sacct = [str(site / "bin/sacct"), "-a", "-D", "-P", *window, "-o", FIELDS]
            subprocess.run(sacct, stdout=out, check=True)
    finally:
        subprocess.run([BASELINE, "down", site], check=True)
    shutil.rmtree(site)
    return draft.rename(dump)
