"""Put each query of queries.sql to real PostgreSQL, which is given the ledger's rows, and to sledger."""

import io
import math
import os
import sys
import urllib.request
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa  # type: ignore[import-untyped]
from psycopg.types.json import Json

VIEWS = [
    "jobs",
    "steps",
    "job_tres",
    "usage_hourly",
    "usage_daily",
    "usage_monthly",
    "utilization_hourly",
    "associations",
    "billed_lines",
    "closings",
]
QUERIES = Path(__file__).with_name("queries.sql")
TYPES = {
    "bool": "boolean",
    "int32": "integer",
    "int64": "bigint",
    "uint64": "numeric",
    "double": "double precision",
    "string": "text",
    "date32": "date",
    "timestamp": "timestamptz",
    "decimal128": "numeric",
    "map": "json",
}
# A quotient is a double here, and sums of doubles depend on their order.
TOLERANCE = 1e-12


@dataclass
class Case:
    query: str
    # The name of a stated difference, and what PostgreSQL must be asked for sledger's answer.
    difference: tuple[str, str] | None = None

    @property
    def is_about_time(self) -> bool:
        return any(word in self.query.lower() for word in ("date", "timestamp", "_at", "day"))


@dataclass
class Answer:
    names: list[str]
    rows: list[tuple[Any, ...]]


def cases(path: Path) -> Iterator[Case]:
    lines = path.read_text().splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line and not line.startswith("--"):
            name, _, query = following.removeprefix("-- ").partition(": ")
            yield Case(line, (name, query) if name in ("fraction", "nulls last") else None)


def copy_views(http: str, reference: psycopg.Connection) -> None:
    """The rows come through the HTTP API, so nothing of the port under test touches them."""
    for view in VIEWS:
        request = urllib.request.Request(
            f"{http}/v1/sql?format=arrow",
            f"FROM {view}".encode(),
            {"Authorization": f"Bearer {os.environ['PGPASSWORD']}"},
        )
        with urllib.request.urlopen(request) as answer:
            table = pa.ipc.open_stream(io.BytesIO(answer.read())).read_all()
        assert table.num_rows > 0, view
        kinds = [str(field.type).replace("(", "[").replace("<", "[") for field in table.schema]
        types = [TYPES[kind.partition("[")[0]] for kind in kinds]
        columns = ", ".join(f'"{n}" {t}' for n, t in zip(table.column_names, types, strict=True))
        reference.execute(f"DROP TABLE IF EXISTS {view}; CREATE TABLE {view} ({columns})".encode())
        with reference.cursor().copy(f"COPY {view} FROM STDIN".encode()) as copy:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                copy.write_row([Json(dict(it)) if isinstance(it, list) else it for it in row])
    reference.execute("ANALYZE")


def ask(connection: psycopg.Connection, query: str, is_binary: bool) -> Answer | psycopg.Error:
    try:
        cursor = connection.execute(query.encode(), binary=is_binary)
        return Answer(
            [column.name.lower() for column in cursor.description or []], cursor.fetchall()
        )
    except psycopg.Error as error:
        return error


def is_same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    kinds = {type(ours), type(theirs)}
    if float in kinds and kinds <= {float, int, Decimal}:
        return math.isclose(ours, theirs, rel_tol=TOLERANCE)
    return (len(kinds) == 1 or kinds == {int, Decimal}) and bool(ours == theirs)


def disagreement(ours: Answer, theirs: Answer) -> str | None:
    if ours.names != theirs.names:
        return f"columns {ours.names}, not {theirs.names}"
    if len(ours.rows) != len(theirs.rows):
        return f"{len(ours.rows)} rows, not {len(theirs.rows)}"
    pairs = zip(ours.rows, theirs.rows, strict=True)
    return next((f"{a}\n  not {b}" for a, b in pairs if not is_same(a, b)), None)


def judge(
    case: Case, sledger: psycopg.Connection, reference: psycopg.Connection
) -> tuple[str, str]:
    """Gives the verdict, and what there is to say of it."""
    ours, theirs = ask(sledger, case.query, False), ask(reference, case.query, False)
    if isinstance(theirs, psycopg.Error):
        # Any other error than one in the data is a slip in the query, which would prove nothing.
        if not (theirs.sqlstate or "").startswith(("21", "22")):
            return "wrong", f"PostgreSQL cannot read it: {theirs}"
        if isinstance(ours, Answer):
            return "wrong", f"{ours.rows[:1]}, not the error {theirs}"
        return "equal", ""
    if isinstance(ours, psycopg.Error):
        return ("error" if ours.sqlstate else "wrong"), str(ours)
    verdict, for_reference = case.difference or ("equal", case.query)
    assert not case.difference or disagreement(ours, theirs), f"it makes no difference: {case}"
    for is_binary in (False, True):
        ours, theirs = ask(sledger, case.query, is_binary), ask(reference, for_reference, is_binary)
        if isinstance(ours, psycopg.Error) or isinstance(theirs, psycopg.Error):
            return "wrong", f"{ours}, not {theirs}"
        if found := disagreement(ours, theirs):
            return "wrong", found
    return verdict, ""


def main(http: str, sledger_url: str, reference_url: str) -> None:
    verdicts: Counter[str] = Counter()
    with (
        psycopg.connect(sledger_url, autocommit=True) as sledger,
        psycopg.connect(reference_url, autocommit=True) as reference,
    ):
        copy_views(http, reference)
        for case in cases(QUERIES):
            verdict, remark = judge(case, sledger, reference)
            verdicts[verdict] += 1
            if remark:
                print(f"{verdict}: {case.query}\n  {remark}", file=sys.stderr)
        for connection in sledger, reference:
            connection.execute("SET TIME ZONE 'Europe/Berlin'")
        for case in filter(lambda it: it.is_about_time, cases(QUERIES)):
            verdict, remark = judge(case, sledger, reference)
            if verdict == "wrong":
                verdicts[verdict] += 1
                print(f"wrong in Berlin: {case.query}\n  {remark}", file=sys.stderr)
    print(dict(verdicts))
    assert verdicts.total() >= 200 and verdicts["wrong"] == 0
    assert verdicts["error"] * 20 <= verdicts.total()


if __name__ == "__main__":
    main(*sys.argv[1:])
