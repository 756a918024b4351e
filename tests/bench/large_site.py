"""Load the history of a large site month by month, and then stream on at ten times its rate.

Each day of history takes 50 MB of disk, and a month's dump 1.9 GB more while it is imported.
"""

import io
import itertools
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro
import live_site
import stream
from live_site import CLUSTER, DAY_S, FIRST_AT, POLL_S, Message, Totals
from measuring import (
    SLEDGER,
    Cost,
    ask,
    emptied,
    measure,
    median_s,
    options,
    peak_mb,
    serving,
    sizes_mb,
)

SPEED_UP = 10
TOTALS = """
    SELECT count(started_at), (SELECT count(*) FROM steps),
        (SELECT sum(tres_seconds) FROM usage_monthly WHERE tres = 'cpu'),
        (SELECT sum(tres_seconds) FROM usage_monthly WHERE tres = 'gres/gpu')
    FROM jobs
"""


def stamp(at: int, form: str = "%Y-%m-%dT%H:%M:%S") -> str:
    return datetime.fromtimestamp(at, UTC).strftime(form)


def months(end: int) -> Iterator[tuple[int, int]]:
    """The last may be cut short."""
    firsts = [at for at in range(FIRST_AT, end, DAY_S) if stamp(at, "%d") == "01"]
    return itertools.pairwise([*firsts, end])


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: the ledger has {found}, and the generator {expected}")


def check_totals(ledger: Path, expected: Totals) -> None:
    check("totals", Totals(*map(int, ask(ledger, TOTALS))), expected)
    check("findings", ask(ledger, "SELECT count(*) FROM findings"), ["0"])


def load(site: Path, ledger: Path, end: int, elsewhere: Executor) -> dict[str, list[Cost]]:
    """As a site would: a listing each week, and a dump and a closing each month."""
    sledger, file = [SLEDGER, "--data", ledger], ledger.with_suffix(".psv")
    costs: dict[str, list[Cost]] = {"Listings": [], "Dumps": [], "Closings": []}
    for write in live_site.write_capacity, live_site.write_settings:
        write(file)
        measure(*sledger, "import", file, "--valid-from", stamp(FIRST_AT))
    weeks = list(enumerate(range(FIRST_AT, end, 7 * DAY_S)))
    for since, until in months(end):
        now = ["--now", stamp(until)]
        for week, at in (it for it in weeks if since <= it[1] < until):
            live_site.write_associations(week, file)
            costs["Listings"].append(measure(*sledger, "import", file, "--valid-from", stamp(at)))
        elsewhere.submit(live_site.write_dump, site, since, until, file).result()
        costs["Dumps"].append(measure(*sledger, "import", file, *now))
        if since == FIRST_AT:
            terms = ["--from", "2025-01-01", "--reason", "price list", *now]
            measure(*sledger, "rate", "set", *live_site.PRICES, *terms)
        if stamp(until, "%d") == "01":
            costs["Closings"].append(measure(*sledger, "close", stamp(since, "%Y-%m"), *now))
            (billed,) = ask(ledger, "SELECT sum(amount) FROM billed_lines")
            due = elsewhere.submit(live_site.totals, site, until).result().millionths()
            check("billed", Decimal(billed) * 1_000_000, due)
        print(stamp(until), {name: each[-1:] for name, each in costs.items()}, file=sys.stderr)
    file.unlink()
    return costs


def questions(end: int) -> dict[str, list[str]]:
    whole, yesterday = stamp(end, "%F"), stamp(end - DAY_S, "%F")
    return {
        "One job": ["sacct", "-j", "100000"],
        "A user's day": ["sacct", "-u", "u700", "-S", yesterday, "-E", whole],
        "Usage by account": ["report", "usage", "--by=account", f"--to={whole}"],
        "Top users": ["sreport", "user", "TopUsage", "start=2025-01-01", f"end={whole}"],
        "Fair-share": ["sshare", "-a", "--now", whole],
    }


def keep_up(ledger: Path, polls: list[list[Message]], end: int) -> None:
    """Each poll is sent at once, while one client asks question after question."""
    is_over, asked = threading.Event(), questions(end).values()

    def client() -> list[float]:
        turns = itertools.takewhile(lambda _: not is_over.is_set(), itertools.cycle(asked))
        return [measure(SLEDGER, "--data", ledger, *words).wall_s for words in turns]

    with stream.kafka(ledger.parent):
        topic = stream.create_topic(ledger.parent, f"sledger.{CLUSTER}")
        watcher, producer, delays_s, sent = stream.client(stream.GROUP), stream.producer(), [], 0
        with serving(ledger, "--kafka", stream.BROKERS) as server, ThreadPoolExecutor(1) as pool:
            stream.committed(watcher, topic)
            answers, began = pool.submit(client), time.monotonic() + POLL_S / SPEED_UP
            try:
                for number, messages in enumerate(polls):
                    due = began + number * POLL_S / SPEED_UP
                    time.sleep(max(due - time.monotonic(), 0))
                    for key, value in messages:
                        producer.produce(topic, value, key)
                    producer.flush()
                    sent += len(messages)
                    stream.wait_for(watcher, server, sent, topic)
                    delays_s.append(time.monotonic() - due)
            finally:
                is_over.set()
            times_s = answers.result()
            print(f"\n{len(polls)} polls, with {sent} events, at {SPEED_UP} times their rate.")
            print(f"Until a whole poll can be queried: {stream.summary(sorted(delays_s))}.")
            print(f"{len(times_s)} answers, in a median {statistics.median(times_s):.2f} s.")
            print(f"The server's peak memory: {peak_mb(server.process.pid):.0f} MB.")


def heartbeats_share(journal: Path, offset: int) -> float:
    """Of the blocks from `offset` on, by compressing each again without its heartbeats.

    The block with the first heartbeat is left out. Only one in each GiB is written whole.
    """
    sizes = {True: 0, False: 0}
    with journal.open("rb") as file:
        blocks = fastavro.block_reader(file, return_record_name=True)
        schema = fastavro.parse_schema(blocks.writer_schema)

        def packed_size(entries: list[Any]) -> int:
            empty, full = io.BytesIO(), io.BytesIO()
            for out, records in (empty, []), (full, entries):
                fastavro.writer(out, schema, records, "zstandard", sync_interval=1 << 30)
            return full.tell() - empty.tell()

        for block in (it for it in blocks if it.offset >= offset):
            entries: list[Any] = list(block)
            if "sledger.Heartbeat'" not in repr(entries):
                rest = [it for it in entries if it["content"][0] != "sledger.HeartbeatChange"]
                sizes[True] += packed_size(entries)
                sizes[False] += packed_size(rest)
    return 1 - sizes[False] / sizes[True]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--days", type=int, default=365, help="of history, from 2025-01-01")
    parser.add_argument("--polls", type=int, default=40, help="to stream after it")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    scratch, end = emptied(args.work / f"site-{args.days}"), FIRST_AT + args.days * DAY_S
    site, ledger = scratch / "site.duckdb", scratch / "ledger"
    with ProcessPoolExecutor(1) as elsewhere:
        elsewhere.submit(live_site.generate, site, args.days + 1, args.seed).result()
        costs = load(site, ledger, end, elsewhere)
        totals = elsewhere.submit(live_site.totals, site, end).result()
        check_totals(ledger, totals)
        print(f"{args.days} days: {totals.runs:,} runs and {totals.steps:,} steps.")
        print("Journal {:.0f} MB, store {:.0f} MB.".format(*sizes_mb(ledger)))
        print("\n| | Count | Wall, s | CPU, s | Last, s | Peak, MB |\n|---|--:|--:|--:|--:|--:|")
        for name, each in (it for it in costs.items() if it[1]):
            walls_s, cpus_s, peaks_mb = zip(*each, strict=True)
            sums = f"{sum(walls_s):.0f} | {sum(cpus_s):.0f} | {walls_s[-1]:.1f}"
            print(f"| {name} | {len(each)} | {sums} | {max(peaks_mb):.0f} |")
        with serving(ledger):
            for name, words in questions(end).items():
                print(f"{name}: {median_s(SLEDGER, '--data', ledger, *words, rounds=3):.2f} s.")
        if args.polls:
            journal = max((ledger / "journal").glob("*.avro"))
            offset = journal.stat().st_size
            keep_up(ledger, elsewhere.submit(live_site.polls, site, end, args.polls).result(), end)
            until = end + args.polls * POLL_S
            check_totals(ledger, elsewhere.submit(live_site.totals, site, until).result())
            print(f"Heartbeats' share of the journal: {heartbeats_share(journal, offset):.3f}.")


if __name__ == "__main__":
    main()
