"""Time `sledger-agent tap` between a captured controller and a stand-in for slurmdbd.

The spool is in WORK_DIR, whose disk decides the delay. Events go on to real Kafka and a server.
"""

import itertools
import multiprocessing
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import AGENT, ROOT, SLEDGER, emptied, options, peak_mb
from stream import BROKERS, kafka

CAPTURE = ROOT / "tests/fixtures/captures/26.05.5"
SLURMDBD_PORT, TAP_PORT = 29650, 29651
JOB_COMPLETE, JOB_START, STEP_COMPLETE, STEP_START, BATCH = 1424, 1425, 1441, 1442, 1474


def pieces(stream: bytes, count: int = -1) -> Iterator[bytes]:
    """Each with its length in front, as frames and a batch's messages are."""
    while stream and count != 0:
        end = 4 + int.from_bytes(stream[:4])
        yield stream[:end]
        stream, count = stream[end:], count - 1


def kind(frame: bytes) -> int:
    return int.from_bytes(frame[4:6])


def unbatched(frames: list[bytes]) -> Iterator[bytes]:
    for frame in frames:
        is_batch = kind(frame) == BATCH
        yield from pieces(frame[10:], int.from_bytes(frame[6:10])) if is_batch else [frame]


def batch_of(messages: list[bytes]) -> bytes:
    body = struct.pack(">HI", BATCH, len(messages)) + b"".join(messages) + bytes(4)
    return struct.pack(">I", len(body)) + body


def accept_everything(listener: socket.socket, answer: bytes) -> None:
    while True:
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            while length := stream.read(4):
                stream.read(int.from_bytes(length))
                connection.sendall(answer)


def round_trips_s(port: int, frames: list[bytes], pause_s: float = 0) -> list[float]:
    """The first frame is the greeting."""
    times_s = []
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for frame in frames:
            time.sleep(pause_s)
            began = time.monotonic()
            connection.sendall(frame)
            connection.recv(4096)
            times_s.append(time.monotonic() - began)
    return sorted(times_s[1:])


def recorder_cpu_s(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    recorder = next(it for it in threads if (it / "comm").read_text() == "recorder\n")
    return int((recorder / "schedstat").read_text().split()[0]) / 1e9


def step_delays_s(greeting: bytes, messages: list[bytes], ledger: Path) -> list[float]:
    """From sending a step's start until a query, which is a new process, has counted it."""
    status = [str(SLEDGER), "--data", str(ledger), "status", "--format", "csv"]
    delays_s = []
    for count, start in enumerate([it for it in messages if kind(it) == STEP_START][:50], 1):
        began = time.monotonic()
        round_trips_s(TAP_PORT, [greeting, start])
        while f"\nlab,0,{count},".encode() not in subprocess.check_output(status):
            if time.monotonic() - began > 60:
                sys.exit(f"step {count} never came")
        delays_s.append(time.monotonic() - began)
    # The first also waits for its topic to be made and found.
    return delays_s[1:]


def run(scratch: Path, greeting: bytes, messages: list[bytes], count: int) -> None:
    ledger, brokers = scratch / "ledger", ["--kafka", BROKERS]
    (config := scratch / "sledger.toml").write_text('[collect]\nslurm_bin = "none"\n')
    serve = [str(SLEDGER), "--data", str(ledger), "serve", "--listen", "127.0.0.1:0", *brokers]
    tap = [str(AGENT), "tap", "--config", str(config), "--spool", str(scratch / "spool"), *brokers]
    tap += ["--listen", f"127.0.0.1:{TAP_PORT}", "--slurmdbd", f"127.0.0.1:{SLURMDBD_PORT}"]
    with subprocess.Popen(tap) as agent, subprocess.Popen(serve) as server:
        try:
            time.sleep(3)
            delays_s = step_delays_s(greeting, messages, ledger)
            median_s, longest_s = statistics.median(delays_s), max(delays_s)
            print(f"Until a step can be queried: median {median_s:.2f} s, most {longest_s:.2f} s.")
            # On a site, it has a host of its own.
            server.terminate()
            server.wait()

            singles = [greeting, *itertools.islice(itertools.cycle(messages), 2000)]
            direct, tapped = (round_trips_s(p, singles, 0.005) for p in (SLURMDBD_PORT, TAP_PORT))
            for name, at in ("median", 1000), ("99%", 1980):
                print(f"Added to a lone message, {name}: {(tapped[at] - direct[at]) * 1e3:.2f} ms.")
            print(f"Added on average: {(sum(tapped) - sum(direct)) / 2:.2f} ms.")

            batch = batch_of(list(itertools.islice(itertools.cycle(messages), 1000)))
            before_s = recorder_cpu_s(agent.pid)
            wall_s = sum(round_trips_s(TAP_PORT, [greeting, *[batch] * (count // 1000)]))
            cpu_s = recorder_cpu_s(agent.pid) - before_s
            print(f"In batches of 1,000: {count / wall_s:.0f} messages a second pass.")
            print(f"Decoding, encoding and spooling: {count / cpu_s:.0f} in a CPU-second.")
            while any((scratch / "spool").glob("*.events")):
                time.sleep(0.1)
            print(f"Peak memory: {peak_mb(agent.pid):.0f} MB.")
        finally:
            agent.terminate()
            server.terminate()


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    args = parser.parse_args()
    scratch = emptied(args.work / "scratch")
    greeting, *frames = pieces((CAPTURE / "dbd-stream.to-dbd").read_bytes())
    wanted = JOB_START, JOB_COMPLETE, STEP_START, STEP_COMPLETE
    messages = [message for message in unbatched(frames) if kind(message) in wanted]
    success = next(pieces((CAPTURE / "dbd-stream.from-dbd").read_bytes()))
    listener = socket.create_server(("127.0.0.1", SLURMDBD_PORT))
    multiprocessing.Process(target=accept_everything, args=(listener, success), daemon=True).start()
    with kafka(scratch):
        run(scratch, greeting, messages, args.messages)


if __name__ == "__main__":
    main()
