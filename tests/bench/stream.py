"""A real Kafka broker, and events that are sent through it at a steady rate.

The events are the year's first jobs again, a year later and under new ids.
"""

import bisect
import itertools
import re
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Consumer, KafkaError, Message, Producer, TopicPartition
from measuring import AGENT, ROOT, SLEDGER, Server, ask, measure

KAFKA_LAB = ROOT / "tests/lab/kafka-lab"
PORT = 29500
BROKERS = f"127.0.0.1:{PORT}"
CLUSTER, GROUP, PARTITIONS = "bench", "bench", 6
TOPIC = f"sledger.{CLUSTER}"
RATE = 5000
RECORDS = "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM steps)"


@contextmanager
def kafka(scratch: Path) -> Iterator[None]:
    measure(KAFKA_LAB, "install")
    try:
        measure(KAFKA_LAB, "up", scratch / "kafka", PORT)
        yield
    finally:
        measure(KAFKA_LAB, "kill", scratch / "kafka")


def a_year_later(dump: Path, id_offset: int) -> Iterator[str]:
    """The dump's rows, whose first two columns are JobID and JobIDRaw."""
    with dump.open() as file:
        next(file)
        for row in file:
            *ids, rest = row.split("|", 2)
            ids = [re.sub(r"^\d+", lambda id: str(int(id[0]) + id_offset), text) for text in ids]
            yield "|".join([*ids, rest.replace("|2026-", "|2027-").replace("|2025-", "|2026-")])


def publish(dump: Path, rows: Iterator[str], count: int, prefix: str, scratch: Path) -> None:
    file, config = scratch / "rows.psv", scratch / "agent.toml"
    with dump.open() as original, file.open("w") as out:
        out.writelines([next(original), *itertools.islice(rows, count)])
    config.write_text(f'[kafka]\nbrokers = "{BROKERS}"\ntopic_prefix = "{prefix}"\n')
    measure(AGENT, "--config", config, "publish", file)


def create_topic(scratch: Path, name: str, partitions: int = PARTITIONS) -> str:
    words = ["--create", "--topic", name, "--partitions", partitions]
    measure(KAFKA_LAB, "tool", scratch / "kafka", "TopicCommand", *words)
    return name


def producer() -> Producer:
    """As the agent's."""
    return Producer(
        {
            "bootstrap.servers": BROKERS,
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "compression.type": "zstd",
            "linger.ms": 20,
        }
    )


def client(group: str) -> Consumer:
    return Consumer({"bootstrap.servers": BROKERS, "group.id": group, "enable.auto.commit": False})


def prepare(dump: Path, ledger: Path, backlog: int, steady: int) -> tuple[list[Message], int]:
    """Publishes the backlog. Gives the messages to send later, and the records to expect then."""
    scratch, messages = ledger.parent, list[Message]()
    held, last_id = map(int, ask(ledger, f"{RECORDS}, max(job_id) FROM jobs"))
    rows = a_year_later(dump, last_id)
    create_topic(scratch, f"staged.{CLUSTER}", 1)
    publish(dump, rows, backlog, "sledger.", scratch)
    publish(dump, rows, steady, "staged.", scratch)
    reader = client("staging")
    reader.assign([TopicPartition(f"staged.{CLUSTER}", 0, 0)])
    while len(messages) < steady:
        messages += reader.consume(min(steady - len(messages), 10_000), timeout=10)
    reader.close()
    return messages, held + backlog + steady


def check_records(ledger: Path, expected: int) -> None:
    if (found := ask(ledger, RECORDS)) != [str(expected)]:
        sys.exit(f"the ledger has {found} runs and steps, and should have {expected}")


def committed(watcher: Consumer, topic: str = TOPIC) -> list[int]:
    """The server commits these once the store has committed the events before them."""
    places = [TopicPartition(topic, number) for number in range(PARTITIONS)]
    return [max(place.offset, 0) for place in watcher.committed(places, timeout=30)]


def wait_for(watcher: Consumer, server: Server, events: int, topic: str = TOPIC) -> None:
    while sum(committed(watcher, topic)) < events:
        if server.process.poll() is not None:
            sys.exit("the server stopped")
        time.sleep(0.05)


def steady_delays_s(messages: list[Message], watcher: Consumer, ledger: Path) -> list[float]:
    """For each message, the time from when it was due to be sent until it was seen committed."""
    sending = producer()
    sent: dict[int, list[tuple[int, int]]] = defaultdict(list)
    sightings: list[tuple[float, list[int]]] = []
    total, began = sum(committed(watcher)) + len(messages), time.monotonic()

    def send() -> None:
        for number, message in enumerate(messages):
            if (early_s := began + number / RATE - time.monotonic()) > 0:
                sending.poll(0)
                time.sleep(max(early_s, 0.005))

            def note(error: KafkaError | None, it: Message, number: int = number) -> None:
                if not error:
                    sent[it.partition() or 0].append((it.offset() or 0, number))

            sending.produce(TOPIC, message.value(), message.key(), on_delivery=note)
        sending.flush()

    def query_newest() -> None:
        """Holds the committed offsets to their word, and loads the server as a user would."""
        while sender.is_alive():
            time.sleep(2)
            if seen := bisect.bisect_left(sent[0], (sightings[-1][1][0], 0)):
                key = messages[sent[0][seen - 1][1]].key() or b""
                command = ["--data", str(ledger), "sacct", "-n", "-j", key.decode().split("/")[1]]
                if not subprocess.run([SLEDGER, *command], check=False, capture_output=True).stdout:
                    unseen.append(key)

    unseen: list[bytes] = []
    sender, prober = threading.Thread(target=send), threading.Thread(target=query_newest)
    sender.start()
    prober.start()
    while not sightings or sum(sightings[-1][1]) < total:
        offsets = committed(watcher)
        sightings.append((time.monotonic(), offsets))
        time.sleep(0.02)
    sender.join()
    prober.join()
    if unseen:
        sys.exit(f"committed, and not listed by sacct: {unseen}")

    delays_s = []
    for partition, places in sent.items():
        offsets = [seen[partition] for _, seen in sightings]
        for offset, number in places:
            seen_at = sightings[bisect.bisect_right(offsets, offset)][0]
            delays_s.append(seen_at - began - number / RATE)
    return sorted(delays_s)


def summary(delays_s: list[float]) -> str:
    shares = {"median": 0.5, "99%": 0.99, "longest": 1}
    last = len(delays_s) - 1
    return ", ".join(
        f"{name} {delays_s[int(last * share)]:.2f} s" for name, share in shares.items()
    )
