"""Time the PostgreSQL port on the synthetic year, beside real PostgreSQL with the same jobs."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import psycopg
from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]
from measuring import ROOT, emptied, options, serving, synthetic_in

PORT = 29_950
SMALL = {
    "`SELECT 1`": "SELECT 1",
    "The prices": "SELECT * FROM rates",
    "One job": "SELECT * FROM jobs WHERE job_id = 150000",
    "A month by account": "SELECT account, sum(tres_seconds) / 3600.0 FROM usage_monthly"
    " WHERE tres = 'cpu' AND month = date_trunc('month', current_date - 60)::date GROUP BY 1",
}
LARGE = {
    "12 columns": "job, user_name, account, partition, state, submitted_at, started_at, ended_at,"
    " elapsed_s, cpus, gpus, memory_efficiency",
    "All columns": "*",
}


def median_s(work: Callable[[], object], rounds: int) -> float:
    def once() -> float:
        began = time.monotonic()
        work()
        return time.monotonic() - began

    return statistics.median(once() for _ in range(rounds))


@contextmanager
def real_postgres(sledger: psycopg.Connection) -> Iterator[str]:
    lab, url = ROOT / "tests/lab/postgres-lab", f"postgresql://postgres@127.0.0.1:{PORT}"
    columns = sledger.execute("SELECT * FROM jobs LIMIT 0").description or []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([lab, "up", folder, str(PORT)], check=True)
        try:
            with psycopg.connect(url, autocommit=True) as real:
                declared = ", ".join(f'"{it.name}" {it.type_display}' for it in columns)
                real.execute(f"CREATE TABLE jobs ({declared})".encode())
                with (
                    sledger.cursor().copy("COPY jobs TO STDOUT") as rows,
                    real.cursor().copy("COPY jobs FROM STDIN") as table,
                ):
                    for row in rows:
                        table.write(row)
                real.execute("VACUUM ANALYZE")
            yield url
        finally:
            subprocess.run([lab, "down", folder], check=True)


def into_pandas(url: str, columns: str, count: int) -> None:
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT {columns} FROM jobs")
        assert len(cursor.fetch_df()) == count


def main() -> None:
    args = options(__doc__).parse_args()
    ledger = emptied(args.work / "scratch") / "ledger"
    shutil.copytree(synthetic_in(args.work, args.jobs), ledger)
    with serving(ledger) as server, psycopg.connect(server.postgres, autocommit=True) as sledger:
        for name, query in SMALL.items():
            ask = partial(sledger.execute, query.encode(), prepare=False)
            print(f"| {name} | {median_s(ask, 21) * 1000:.0f} ms |")
        [(count,)] = sledger.execute("SELECT count(*) FROM jobs")
        with real_postgres(sledger) as real:
            for name, columns in LARGE.items():
                ours, theirs = (
                    median_s(partial(into_pandas, url, columns, count), 3)
                    for url in (server.postgres, real)
                )
                print(f"| {count:,} runs, {name} | {ours:.2f} s | PostgreSQL: {theirs:.2f} s |")


if __name__ == "__main__":
    main()
