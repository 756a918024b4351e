"""Run each query of the dashboard for March 2026, and those of Grafana's query builder.

Grafana's macros and variables are filled in as its manual describes. It prints each account's CPU-seconds.
"""

import json
import re
import sys
from pathlib import Path

import psycopg

DASHBOARD, URL = sys.argv[1:]
FROM, TO = "'2026-03-01T00:00:00Z'", "'2026-04-01T00:00:00Z'"
IN_SEARCH_PATH = """quote_ident(table_schema) IN (
    SELECT CASE WHEN trim(s[i]) = '"$user"' THEN user ELSE trim(s[i]) END
    FROM generate_series(
        array_lower(string_to_array(current_setting('search_path'), ','), 1),
        array_upper(string_to_array(current_setting('search_path'), ','), 1)
    ) AS i, string_to_array(current_setting('search_path'), ',') s)"""
BUILDER = {
    "SELECT current_setting('server_version_num')::int / 100": 1500,
    "SELECT count(*) FROM pg_extension WHERE extname = 'timescaledb'": 0,
    f"SELECT quote_ident(table_name) FROM information_schema.tables WHERE table_name = 'jobs' AND {IN_SEARCH_PATH}": "jobs",
    f"""SELECT data_type FROM information_schema.columns WHERE column_name = 'ended_at' AND {IN_SEARCH_PATH}
        AND quote_ident(table_name) = (parse_ident('jobs'))[array_length(parse_ident('jobs'), 1)]
    """: "timestamp with time zone",
}

dashboard = json.loads(Path(DASHBOARD).read_text())
with psycopg.connect(URL, user="grafana") as connection:
    for query, expected in BUILDER.items():
        assert connection.execute(query.encode()).fetchall() == [(expected,)], query

    filled = {"$__timeFrom()": FROM, "$__timeTo()": TO}
    for variable in dashboard["templating"]["list"]:
        values = [name for (name,) in connection.execute(variable["query"].encode())]
        filled[f"${{{variable['name']}:sqlstring}}"] = ",".join(f"'{it}'" for it in values)
    macros = re.compile("|".join(map(re.escape, filled)))

    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            query = macros.sub(lambda found: filled[found[0]], target["rawSql"])
            cursor = connection.execute(query.encode())
            rows, columns = cursor.fetchall(), cursor.description or []
            assert rows, panel["title"]
            if target["format"] == "time_series":
                assert (columns[0].name, columns[0].type_display) == ("time", "timestamptz")
            if panel["title"] == "Accounts":
                for account, cpu_hours, *_ in sorted(rows):
                    print(f"{account},{cpu_hours * 3600:.0f}")
