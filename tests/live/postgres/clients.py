"""Print, as one client gets them: the views, the columns of jobs, the first start in epoch seconds,
and each account's CPU-seconds in March 2026."""

import asyncio
import csv
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple

CLIENT, URL = sys.argv[1:]
VIEWS = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'"
FIRST_START = "SELECT min(started_at) FROM jobs WHERE account <> ALL ({})"
NO_ACCOUNTS = ["a'b", 'c,"d"']
TOTALS = """SELECT account, sum(tres_seconds) AS cpu_s FROM usage_hourly \
    WHERE tres = 'cpu' AND hour >= {} AND hour < {} GROUP BY 1"""
MARCH = (
    datetime(2026, 3, 1, tzinfo=UTC),
    datetime(2026, 4, 1, 9, tzinfo=timezone(timedelta(hours=9))),
)


class Seen(NamedTuple):
    views: Iterable[str]
    columns: Iterable[str]
    first_start: datetime
    totals: Iterable[Sequence[Any]]


def by_psql() -> Seen:
    def rows(command: str) -> list[list[str]]:
        psql = ["psql", "-X", "--csv", "-t", "-v", "ON_ERROR_STOP=1", "-c", command, URL]
        return list(csv.reader(subprocess.check_output(psql, text=True).splitlines()))

    for command in (r"\l", r"\dn", r"\du", r"\dv+", r"\dt", r"\di", r"\conninfo"):
        rows(command)
    described = rows(r"\d+ jobs")
    assert ["ended_at", "timestamp with time zone"] in [row[:2] for row in described]
    assert all(row[-1] for row in described), "each column has its description"
    rows(
        rf"\copy ({TOTALS.format(*(repr(it.isoformat()) for it in MARCH))}) TO totals.csv CSV HEADER"
    )
    with open("totals.csv") as copied:
        totals = [(row["account"], row["cpu_s"]) for row in csv.DictReader(copied)]
    return Seen(
        [row[1] for row in rows(r"\d")],
        [row[0] for row in rows(r"\d jobs")],
        datetime.fromisoformat(rows(FIRST_START.format("'{}'"))[0][0]),
        totals,
    )


def by_psycopg() -> Seen:
    import psycopg

    with psycopg.connect(URL) as connection, connection.cursor("totals") as named:
        named.itersize = 3
        named.execute(TOTALS.format("%s", "%s").encode(), MARCH)
        with connection.cursor().copy(f"COPY ({VIEWS}) TO STDOUT (FORMAT binary)".encode()) as copy:
            copy.set_types(["text"])
            views = [name for (name,) in copy.rows()]
        columns = connection.execute("SELECT * FROM jobs LIMIT 0").description or []
        [(first,)] = connection.execute(FIRST_START.format("%b").encode(), [NO_ACCOUNTS])
        return Seen(views, [column.name for column in columns], first, list(named))


def by_pandas() -> Seen:
    import pandas as pd  # type: ignore[import-untyped]
    import sqlalchemy as sa

    engine = sa.create_engine(URL.replace("postgresql:", "postgresql+psycopg:"), pool_pre_ping=True)
    jobs = pd.read_sql_table("jobs", engine)
    query = sa.text(TOTALS.format(":since", ":until"))
    totals = pd.read_sql(query, engine, params={"since": MARCH[0], "until": MARCH[1]})
    return Seen(sa.inspect(engine).get_view_names(), jobs, jobs.started_at.min(), totals.values)


async def by_asyncpg() -> Seen:
    import asyncpg  # type: ignore[import-untyped]

    # Each call takes a connection from the pool, which resets it afterwards.
    async with asyncpg.create_pool(URL, min_size=1, max_size=2) as pool:
        views = [name for (name,) in await pool.fetch(VIEWS)]
        job = await pool.fetchrow("SELECT * FROM jobs WHERE cpus = ANY($1) LIMIT $2", [1, 2], 1)
        first = await pool.fetchval(FIRST_START.format("$1"), NO_ACCOUNTS)
        async with pool.acquire() as connection, connection.transaction():
            cursor = connection.cursor(TOTALS.format("$1", "$2"), *MARCH, prefetch=3)
            return Seen(views, job.keys(), first, [row async for row in cursor])


def by_adbc() -> Seen:
    from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]

    with dbapi.connect(URL) as connection, connection.cursor() as cursor:
        [catalog] = connection.adbc_get_objects(db_schema_filter="public").read_all().to_pylist()
        views = [it["table_name"] for it in catalog["catalog_db_schemas"][0]["db_schema_tables"]]
        columns = connection.adbc_get_table_schema("jobs").names
        cursor.execute("SELECT * FROM jobs")
        first = cursor.fetch_df().started_at.min()
        cursor.execute(TOTALS.format("$1", "$2"), MARCH)
        return Seen(views, columns, first, cursor.fetchall())


os.environ["PGUSER"] = "analyst"
seen = asyncio.run(by_asyncpg()) if CLIENT == "asyncpg" else globals()[f"by_{CLIENT}"]()
assert seen.first_start.tzinfo is not None
print(*sorted(seen.views))
print(*seen.columns)
print(int(seen.first_start.timestamp()))
for account, seconds in sorted(map(tuple, seen.totals)):
    print(f"{account},{int(seconds)}")
