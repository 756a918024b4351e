"""Time each report for a year through a server, and then let 16 clients query it amid a stream."""

import itertools
import statistics
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psycopg
import stream
from measuring import ROOT, SLEDGER, Server, emptied, median_s, options, peak_mb, serving
from year import copy_ledger, dump_in

FILES = (ROOT / "queries/reports").iterdir()
REPORTS = sorted({file.stem for file in FILES} - {"utilization-shares"})
CLIENTS = 16
QUERY = """
    SELECT account, sum(tres_seconds)::BIGINT FROM usage_monthly
    WHERE month < '2026-01-01' GROUP BY ALL ORDER BY ALL
"""


def questions(ledger: Path, server: Server) -> list[Callable[[], object]]:
    """All are about 2025, which the stream does not change, so each has one right answer."""

    def by_http(route: str) -> object:
        bearer = {"Authorization": f"Bearer {server.token}"}
        with urllib.request.urlopen(
            urllib.request.Request(server.url + route, None, bearer)
        ) as answer:
            return answer.read()

    def by_postgres() -> object:
        with psycopg.connect(server.postgres) as connection:
            return connection.execute(QUERY).fetchall()

    def by_command(line: str) -> object:
        command = [str(SLEDGER), "--data", str(ledger), *line.split()]
        return subprocess.run(command, check=True, capture_output=True).stdout

    year = "from=2025-01-01&to=2025-12-31&format=table"
    return [
        *(partial(by_http, f"/v1/reports/{name}?{year}") for name in REPORTS),
        *[by_postgres] * 4,
        partial(by_command, "sacct -a -S 2025-06-11 -E 2025-06-12"),
        partial(by_command, "sreport -n user TopUsage start=2025-01-01 end=2025-12-01"),
    ]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="of steady streaming")
    args = parser.parse_args()
    dump, scratch = dump_in(args.work, args.jobs), emptied(args.work / "scratch")
    ledger = copy_ledger(args.work, args.jobs, scratch / "ledger")

    print("| A year's | Whole, s | By account and month, s |\n|---|--:|--:|")
    with serving(ledger):
        for name in REPORTS:
            year = [
                SLEDGER,
                "--data",
                ledger,
                "report",
                name,
                "--from=2025-01-01",
                "--to=2026-01-01",
            ]
            by = {"utilization": ["--by=month"], "accounts": ["--by=month"]}
            broken_down = by.get(name, ["--by=account,month"])
            medians_s = median_s(*year, rounds=5), median_s(*year, *broken_down, rounds=3)
            print("| `{}` | {:.2f} | {:.2f} |".format(name, *medians_s), flush=True)

    with stream.kafka(scratch):
        messages, records = stream.prepare(dump, ledger, 1, args.seconds * stream.RATE)
        watcher, is_over = stream.client(stream.GROUP), threading.Event()
        with serving(ledger, "--kafka", stream.BROKERS) as server:
            stream.wait_for(watcher, server, 1)
            asked = [(question, question()) for question in questions(ledger, server)]

            def client(number: int) -> list[float]:
                times_s = []
                for question, answer in itertools.islice(itertools.cycle(asked), number, None):
                    if is_over.is_set():
                        break
                    began = time.monotonic()
                    if question() != answer:
                        sys.exit(f"{question} has changed its answer")
                    times_s.append(time.monotonic() - began)
                return times_s

            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = pool.map(client, range(CLIENTS))
                try:
                    delays_s = stream.steady_delays_s(messages, watcher, ledger)
                finally:
                    is_over.set()
                times_s = list(itertools.chain(*clients))
            print(
                f"\n{len(times_s)} right answers, in a median {statistics.median(times_s):.1f} s."
            )
            print(f"Events at {stream.RATE} a second: {stream.summary(delays_s)}.")
            print(f"The server's peak memory: {peak_mb(server.process.pid):.0f} MB.")
    stream.check_records(ledger, records)


if __name__ == "__main__":
    main()
