"""Each department's CPU hours in a period, by partition, with pandas.

    PGPASSWORD=$(sledger login) python3 usage.py postgresql://ledger:9478 2026-03-01 2026-04-01

It needs `pip install pandas sqlalchemy 'psycopg[binary]'`. Dates are in UTC.
"""

import sys

import pandas as pd  # type: ignore[import-untyped]
from sqlalchemy import create_engine, make_url, text

# An account may change its department, so it is looked up for the hour of the usage.
QUERY = """
    SELECT
        coalesce(department.value, '(none)') AS department, partition,
        sum(tres_seconds) / 3600.0 AS cpu_hours
    FROM usage_hourly AS used
    LEFT JOIN attributes AS department
        ON department.owner = 'account' AND department.key = 'department'
        AND department.cluster = used.cluster AND department.name = used.account
        AND coalesce(valid_from <= hour, true) AND coalesce(hour < valid_until, true)
    WHERE tres = 'cpu' AND hour >= :since AND hour < :until
    GROUP BY 1, 2
"""


def main(url: str, since: str, until: str) -> None:
    engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    usage = pd.read_sql(text(QUERY), engine, params={"since": since, "until": until})
    table = usage.pivot_table(
        "cpu_hours", "department", "partition", "sum", fill_value=0, margins=True
    )
    print(table.to_string(float_format="%.1f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
