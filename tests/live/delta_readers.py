"""Read a Delta export again and again while corrections change it.

    delta_readers.py SLEDGER deltalake|spark

Each reading must be a state that the ledger has been in. Spark also runs the reports of queries/spark.
"""

import csv
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SLEDGER, READER = str(Path(sys.argv[1]).resolve()), sys.argv[2]
# Each changes every month.
CORRECTIONS = [["refund", "--account", name] for name in ("lattice", "genomes", "climate")]
FINGERPRINT = "SELECT count(*), sum(tres_seconds) FROM usage_hourly"
REPORTS = {
    "usage": ["report", "usage", "--by", "cluster,account,month"],
    "utilization": ["report", "utilization", "--by", "cluster,month"],
    "waits": ["report", "waits", "--by", "cluster,partition,month"],
    "gpus": ["report", "gpus", "--by", "cluster,month"],
    "billed": [
        "sql",
        "SELECT cluster, month, account, sum(amount) AS amount FROM invoices GROUP BY ALL",
    ],
}

State = tuple[int, ...]


def sledger(*arguments: str) -> str:
    environment = {**os.environ, "TZ": "UTC", "SLEDGER_DATA": "ledger"}
    return subprocess.check_output([SLEDGER, *arguments], env=environment, text=True)


def rows_of(*arguments: str) -> list[dict[str, str]]:
    return list(csv.DictReader(sledger(*arguments, "--format=csv").splitlines()))


def export() -> State:
    sledger("export", "out", "--format=delta")
    return tuple(map(int, rows_of("sql", FINGERPRINT)[0].values()))


def correct() -> list[State]:
    states = []
    for correction in CORRECTIONS:
        sledger("correct", *correction, "--cluster=north", "--reason=outage")
        states.append(export())
    return states


def read_during_corrections(read: Callable[[], State], first: State) -> None:
    readings = [read()]
    with ThreadPoolExecutor() as pool:
        correcting = pool.submit(correct)
        while not correcting.done():
            readings.append(read())
    states = [first, *correcting.result()]
    readings.append(read())
    assert len(set(states)) == len(states) and set(readings) <= set(states), (readings, states)
    assert (readings[0], readings[-1]) == (states[0], states[-1]), (readings, states)
    print(f"{len(readings)} readings saw {len(set(readings))} states, each whole")


def with_deltalake(first: State) -> None:
    from deltalake import DeltaTable

    def read() -> State:
        seconds = DeltaTable("out/usage_hourly").to_pyarrow_table(columns=["tres_seconds"])[0]
        return len(seconds), sum(seconds.to_pylist())

    read_during_corrections(read, first)
    assert DeltaTable("out/usage_hourly").version() == len(CORRECTIONS)
    assert DeltaTable("out/steps").version() == 0, "a table that has not changed has no commit"
    for log in Path("out").glob("*/_delta_log"):
        [counted] = rows_of("sql", f"SELECT count(*) AS rows FROM {log.parent.name}")
        assert len(DeltaTable(log.parent).to_pyarrow_table()) == int(counted["rows"]), log
    [first_start] = rows_of("sql", "SELECT epoch(min(started_at)) AS at FROM jobs")
    starts = DeltaTable("out/jobs").to_pandas().started_at
    assert (starts.min().timestamp(), str(starts.dt.tz)) == (float(first_start["at"]), "UTC")


def assert_same(name: str, theirs: list[dict[str, Any]], ours: list[dict[str, str]]) -> None:
    keys = [column for column, value in theirs[0].items() if isinstance(value, str)]
    figures = [column for column in theirs[0] if column not in keys]
    left = {tuple(row[key] for key in keys): row for row in theirs}
    for row in ours:
        # A report also has rows for runs that used nothing.
        other = left.pop(tuple(row[key] for key in keys), {})
        for column in figures:
            figure, expected = float(other.get(column) or 0), float(row[column] or 0)
            assert math.isclose(figure, expected, rel_tol=1e-12), (name, column, other, row)
    assert not left, (name, left)
    print(f"{name}: {len(theirs)} rows are equal")


def with_spark(first: State) -> None:
    sys.path.insert(0, str(ROOT / "examples"))
    from spark import session_on  # type: ignore[import-not-found,unused-ignore]

    session = session_on(Path("out"))
    session.conf.set("spark.sql.shuffle.partitions", 2)
    read_during_corrections(lambda: tuple(session.sql(FINGERPRINT).first()), first)
    for file in sorted((ROOT / "queries/spark").iterdir()):
        theirs = [row.asDict() for row in session.sql(file.read_text()).collect()]
        assert_same(file.stem, theirs, rows_of(*REPORTS[file.stem]))


with tempfile.TemporaryDirectory() as work:
    os.chdir(work)
    sledger("demo", "--year", "--jobs=1500", "--into=ledger")
    {"deltalake": with_deltalake, "spark": with_spark}[READER](export())
