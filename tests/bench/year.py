"""A synthetic year of jobs in a real slurmdbd, its dump, and its ledger. Each is made once."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import ROOT, SLEDGER, measure

BASELINE = ROOT / "tests/lab/slurmdbd-baseline"
INVENTORY = ROOT / "tests/lab/baseline-slurm.conf"
FIELDS = (
    "JobID,JobIDRaw,Cluster,JobName,User,UID,Group,Account,Partition,QOS,State,ExitCode,Submit,"
    "Eligible,Start,End,Elapsed,Suspended,Timelimit,NNodes,NCPUS,NTasks,NodeList,ReqMem,ReqTRES,"
    "AllocTRES,TotalCPU,UserCPU,SystemCPU,MaxRSS"
)
EVERYTHING = ["-aDP", "-S", "2025-01-01", "-E", "2026-03-01", "-o"]
USERS = 1000
CAPACITY = "cpu=32000,mem=128000000M,node=500,gres/gpu=320,gres/gpu:a100=160,gres/gpu:h100=160"


@contextmanager
def slurmdbd(work: Path, jobs: int, release: str | None = None) -> Iterator[Path]:
    """`release` is one of Debian's, whose Slurm is used in place of the host's."""
    site = work / (f"slurm-{release}" if release else "slurm")
    up = ["up", str(site), "--jobs", str(jobs), *(["--release", release] if release else [])]
    start = ["again", str(site)] if site.exists() else up
    subprocess.run([BASELINE, *start], check=True)
    try:
        yield site
    finally:
        subprocess.run([BASELINE, "down", site], check=True)


def dump_in(work: Path, jobs: int) -> Path:
    dump = work / "year.psv"
    if not dump.exists():
        with slurmdbd(work, jobs) as site:
            measure(site / "bin/sacct", *EVERYTHING, FIELDS, out=dump.with_suffix(".draft"))
        dump.with_suffix(".draft").rename(dump)
    return dump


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


def site_facts(work: Path, since: str = "2025-01-01") -> list[object]:
    """What `import` needs beside a dump."""
    files = {
        "tree.psv": associations(),
        "qos.psv": ["Name|UsageFactor", "normal|1", "high|1", "low|1", "long|1"],
        "events.psv": [
            "Cluster|NodeName|TimeStart|TimeEnd|State|Reason|TRES",
            f"bench||{since}T00:00:00|Unknown||Cluster Registered TRES|{CAPACITY}",
        ],
    }
    for name, lines in files.items():
        (work / name).write_text("\n".join([*lines, ""]))
    return [INVENTORY, *(work / name for name in files), "--valid-from", since]


def copy_ledger(work: Path, jobs: int, to: Path) -> Path:
    kept = work / "year"
    if not kept.exists():
        draft = kept.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        measure(SLEDGER, "--data", draft, "import", dump_in(work, jobs), *site_facts(work))
        draft.rename(kept)
    # Another build's store is rebuilt here, once.
    measure(SLEDGER, "--data", kept, "status")
    return Path(shutil.copytree(kept, to))
