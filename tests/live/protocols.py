"""Hold a server, whose ledger has three jobs, to PostgreSQL's protocol and to OpenAPI."""

import json
import os
import sys
import threading
import urllib.request
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import psycopg
from openapi_spec_validator import validate
from psycopg import errors, pq

HTTP, POSTGRES = sys.argv[1:]
AT = datetime(2025, 3, 1, 12, 30, 5, 250000, UTC)
VALUES = {
    "true": True,
    "-7::TINYINT": -7,
    "4000000000::UINTEGER": 4_000_000_000,
    "18446744073709551615::UBIGINT": 2**64 - 1,
    "-0.000178::DECIMAL(28, 6)": Decimal("-0.000178"),
    "1 / 3": 1 / 3,
    "'inf'::DOUBLE": float("inf"),
    "'größe'": "größe",
    "'ab'::BLOB": b"ab",
    "DATE '2025-03-01'": date(2025, 3, 1),
    "TIMESTAMP '2025-03-01 12:30:05.25'": AT.replace(tzinfo=None),
    "TIMESTAMPTZ '2025-03-01 14:30:05.25+02'": AT,
    "[1, 2]": [1, 2],
    "NULL": None,
}


def refusal(connection: psycopg.Connection, query: str, kind: type[psycopg.Error]) -> str:
    try:
        connection.execute(query).fetchall()
    except kind as error:
        connection.rollback()
        return str(error)
    sys.exit(f"this was not refused: {query}")


bearer = {"Authorization": f"Bearer {os.environ['SLEDGER_TOKEN']}"}
with urllib.request.urlopen(
    urllib.request.Request(f"{HTTP}/openapi.json", headers=bearer)
) as answer:
    validate(json.load(answer))

with psycopg.connect(POSTGRES) as connection:
    for is_binary in (False, True):
        row = connection.execute(f"SELECT {', '.join(VALUES)}", binary=is_binary).fetchone()
        assert row == tuple(VALUES.values()), row

    ended_at = datetime(2025, 3, 1, 3, tzinfo=timezone(timedelta(hours=2)))
    for mark in ("%t", "%b"):
        query = "SELECT count(*) * ? FROM jobs WHERE job_id > ? AND user_name <> ? AND ended_at = ?"
        values = (Decimal("0.1"), 1, "' OR true --", ended_at)
        row = connection.execute(query.replace("?", mark), values, prepare=True).fetchone()
        assert row == (Decimal("0.2"),), row

    assert "SELEC" in refusal(connection, "SELEC 1", errors.SyntaxError)
    assert "read-only" in refusal(connection, "DELETE FROM internal.final_runs", psycopg.Error)
    assert "a place" in refusal(connection, "SET TIME ZONE 'CET'", errors.FeatureNotSupported)
    # The three jobs ran from 09:00 to 10:00 in Tokyo. A rollback undoes the setting.
    morning = "SELECT sum(cpu_s) FROM runs_during(['2025-03-01 09:30', '2025-03-02'])"
    connection.execute("SET TIME ZONE 'Asia/Tokyo'")
    assert connection.execute(morning).fetchone() == (3 * 1800,)
    connection.rollback()
    assert connection.execute(morning).fetchone() == (None,)
    with psycopg.connect(POSTGRES, options="-c timezone=Asia/Tokyo") as in_tokyo:
        assert in_tokyo.execute(morning).fetchone() == (3 * 1800,)
        for query in (
            "SHOW TIME ZONE",
            "SELECT current_setting('timezone')",
            "SELECT setting FROM pg_settings WHERE name = 'TimeZone'",
        ):
            assert in_tokyo.execute(query).fetchone() == ("Asia/Tokyo",), query
    prices = [Decimal(2), Decimal("0.025")]
    row = connection.execute("SELECT sum(it) FROM unnest(%s) AS all_of(it)", [prices]).fetchone()
    assert row == (Decimal("2.025"),), row
    late = "SELECT if(range = 300000, error('late'), range) FROM range(300001)"
    assert "late" in refusal(connection, late, errors.DataException)
    threading.Timer(2, connection.cancel_safe).start()
    endless = "SELECT max(hash(range)) FROM range(1000000000000000)"
    assert "cancel" in refusal(connection, endless, errors.QueryCanceled)
    streamed = connection.cursor().stream("FROM range(%s)", [100_000])
    assert sum(number for (number,) in streamed) == 99_999 * 100_000 // 2

    # As Grafana does it: a ping, then a statement that is described before it runs.
    raw = connection.pgconn
    assert raw.exec_(b"-- ping").status == pq.ExecStatus.EMPTY_QUERY
    raw.prepare(
        b"panel",
        b"""SELECT floor(extract(epoch from hour) / 3600) * 3600 AS "time", sum(tres_seconds)
        FROM usage_hourly WHERE hour BETWEEN '2025-03-01T00:00:00Z' AND $1 GROUP BY 1 ORDER BY 1""",
    )
    described = raw.describe_prepared(b"panel")
    assert (described.nparams, described.fname(0)) == (1, b"time"), described.error_message
    result = raw.exec_prepared(b"panel", [b"2025-03-02T00:00:00Z"])
    assert result.get_value(0, 1) == b"10800", result.error_message
