"""Print each account's CPU hours in March 2025, as one client gets them."""

import os
import sys
import urllib.request
from collections.abc import Iterable
from datetime import date
from typing import Any

import duckdb
import psycopg
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.dataset as ds  # type: ignore[import-untyped]

CLIENT, HTTP, POSTGRES = sys.argv[1:]
QUERY = """
    SELECT account, sum(tres_seconds) / 3600 AS cpu_hours FROM usage_hourly
    WHERE tres = 'cpu' AND hour >= {} AND hour < {} GROUP BY account
"""
IN_MARCH = QUERY.format("'2025-03-01'", "'2025-04-01'")


def from_api(route: str, body: bytes | None = None) -> Iterable[Any]:
    headers = {
        "Accept": "application/vnd.apache.arrow.stream",
        "Authorization": f"Bearer {os.environ['SLEDGER_TOKEN']}",
    }
    with urllib.request.urlopen(urllib.request.Request(HTTP + route, body, headers)) as answer:
        rows = pa.ipc.open_stream(answer).read_all().to_pylist()
    return [(row["account"], row["cpu_hours"]) for row in rows]


def totals() -> Iterable[Any]:
    match CLIENT:
        case "psycopg" | "psycopg-binary":
            with psycopg.connect(POSTGRES) as connection:
                month, is_binary = (date(2025, 3, 1), date(2025, 4, 1)), CLIENT != "psycopg"
                cursor = connection.execute(QUERY.format("%s", "%s"), month, binary=is_binary)
                return cursor.fetchall()
        case "pyarrow-sql":
            return from_api("/v1/sql", IN_MARCH.encode())
        case "pyarrow-report":
            return from_api("/v1/reports/usage?by=account&from=2025-03-01&to=2025-04-01")
        case "pyarrow-export":
            wanted = (ds.field("month") == "2025-03") & (ds.field("tres") == "cpu")
            table = ds.dataset("exported/usage_hourly", partitioning="hive").to_table(filter=wanted)
            sums = table.group_by("account").aggregate([("tres_seconds", "sum")]).to_pylist()
            return [(row["account"], row["tres_seconds_sum"] / 3600) for row in sums]
        case "duckdb-hours":
            files = "'exported/usage_hourly/*/*/*.parquet'"
            return duckdb.execute(IN_MARCH.replace("usage_hourly", files)).fetchall()
        case "duckdb-jobs":
            return duckdb.execute("""
                SELECT account, sum(cpus * elapsed_s) / 3600 FROM 'exported/jobs/*/*/*.parquet'
                WHERE cluster = 'lab' AND month = '2025-03' GROUP BY account
            """).fetchall()
    sys.exit(f"there is no client {CLIENT}")


for account, hours in sorted(totals()):
    print(f"{account},{hours:.15g}")
