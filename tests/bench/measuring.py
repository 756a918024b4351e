"""What the benchmarks share."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SLEDGER = ROOT / "target/release/sledger"
BASELINE = ROOT / "tests/lab/slurmdbd-baseline"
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
