"""Running and timing commands."""

import argparse
import csv
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
SLEDGER = Path(os.environ.get("SLEDGER_BIN_DIR", ROOT / "target/release")) / "sledger"
AGENT = SLEDGER.with_name("sledger-agent")
CLIENT = SLEDGER.with_name("sledger-client")
SIGNS_OF_LIFE = "/metrics on ", "SQL on postgresql://"
os.environ["TZ"] = "UTC"


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


class Server(NamedTuple):
    process: subprocess.Popen[bytes]
    url: str
    postgres: str
    token: str
    start_s: float


def options(description: str | None) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=description, formatter_class=formatter)
    parser.add_argument("work", type=lambda text: Path(text).resolve(), metavar="WORK_DIR")
    parser.add_argument("--jobs", type=int, default=1_000_000, help="for a new WORK_DIR")
    return parser


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def measure(*command: object, out: Path = Path(os.devnull)) -> Cost:
    with out.open("wb") as file:
        began = time.monotonic()
        child = subprocess.Popen(list(map(str, command)), stdout=file)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.monotonic() - began
    if status != 0:
        sys.exit(f"{command} failed")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def synthetic_in(work: Path, jobs: int) -> Path:
    """The demo's ledger, with its organisation, prices and budgets. It is kept for the next time."""
    ledger = work / "synthetic"
    if not ledger.exists():
        measure(SLEDGER, "demo", "--year", f"--jobs={jobs}", f"--into={ledger}")
    return ledger


def median_s(*command: object, rounds: int = 9) -> float:
    return statistics.median(measure(*command).wall_s for _ in range(rounds))


def peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def sizes_mb(ledger: Path) -> tuple[float, float]:
    """Of the journal, and of the store."""
    journal = sum(file.stat().st_size for file in (ledger / "journal").iterdir())
    return journal / 1e6, (ledger / "store.duckdb").stat().st_size / 1e6


def rows(ledger: Path, query: str) -> list[list[str]]:
    command = [str(SLEDGER), "--data", str(ledger), "sql", "--format", "csv", query]
    answer = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return list(csv.reader(answer.splitlines()))[1:]


def ask(ledger: Path, query: str) -> list[str]:
    return rows(ledger, query)[0]


@contextmanager
def serving(ledger: Path, *more: str, settings: str = "") -> Iterator[Server]:
    config, log = ledger.with_suffix(".toml"), ledger.with_suffix(".log")
    config.write_text('[server]\ngroup = "bench"\n' + settings)
    ports = ["--listen", "127.0.0.1:0", "--postgres", "127.0.0.1:0"]
    command = [str(SLEDGER), "--data", str(ledger), "serve", "--config", str(config), *ports, *more]
    began = time.monotonic()
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors) as server:
        try:
            while not all(words in log.read_text() for words in SIGNS_OF_LIFE):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.005)
            url, postgres = (log.read_text().split(words)[1].split()[0] for words in SIGNS_OF_LIFE)
            start_s = time.monotonic() - began
            login = [str(SLEDGER), "--data", str(ledger), "login"]
            token = subprocess.run(login, check=True, capture_output=True, text=True).stdout.strip()
            yield Server(server, url, f"postgresql://bench:{token}@{postgres}", token, start_s)
        finally:
            server.terminate()
