"""Time events on their way through a real Kafka broker into a ledger that holds a year of jobs."""

import time

import stream
from measuring import emptied, options, peak_mb, serving
from year import copy_ledger, dump_in


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--backlog", type=int, default=1_000_000, help="events to catch up on")
    parser.add_argument("--seconds", type=int, default=60, help="of steady streaming")
    args = parser.parse_args()
    dump, scratch = dump_in(args.work, args.jobs), emptied(args.work / "scratch")
    ledger = copy_ledger(args.work, args.jobs, scratch / "ledger")
    with stream.kafka(scratch):
        messages, records = stream.prepare(dump, ledger, args.backlog, args.seconds * stream.RATE)
        watcher = stream.client(stream.GROUP)
        stream.committed(watcher)
        began = time.monotonic()
        with serving(ledger, "--kafka", stream.BROKERS) as server:
            stream.wait_for(watcher, server, args.backlog)
            print(f"Catching up: {args.backlog / (time.monotonic() - began):.0f} events a second.")
            delays_s = stream.steady_delays_s(messages, watcher, ledger)
            print(f"At {stream.RATE} a second: {stream.summary(delays_s)}.")
            print(f"The server's peak memory: {peak_mb(server.process.pid):.0f} MB.")
    stream.check_records(ledger, records)


if __name__ == "__main__":
    main()
