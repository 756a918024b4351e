"""Hold a ledger of ten years against one of a single year. It needs 25 GB of disk.

The earlier years are the same jobs again, each 54 weeks before the next, and under lower ids.
"""

import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import stream
from measuring import SLEDGER, ask, emptied, measure, median_s, options, serving, sizes_mb
from year import dump_in, site_facts

TOTALS = """
    SELECT count(*), (SELECT count(*) FROM steps), sum(cpus * elapsed_s),
        (SELECT sum(tres_seconds) FROM usage_monthly WHERE tres = 'cpu'), (SELECT count(*) FROM findings)
    FROM jobs
"""
# A dump's ids, and then its times, moved.
COPY = r"""
    COPY (
        SELECT * REPLACE (
            (regexp_extract(JobID, '^\d+')::BIGINT + {ids}) || regexp_replace(JobID, '^\d+', '') AS JobID,
            (regexp_extract(JobIDRaw, '^\d+')::BIGINT + {ids}) || regexp_replace(JobIDRaw, '^\d+', '') AS JobIDRaw,
            earlier(Submit) AS Submit, earlier(Eligible) AS Eligible, earlier(Start) AS Start, earlier("End") AS "End"
        )
        FROM read_csv('{dump}', delim = '|', quote = '', all_varchar = true)
    ) TO '{to}' (DELIMITER '|', QUOTE '')
"""
EARLIER = """
    CREATE MACRO earlier(t) AS
    coalesce(strftime(try_cast(t AS TIMESTAMP) - INTERVAL {weeks} WEEK, '%Y-%m-%dT%H:%M:%S'), t)
"""


def years(dump: Path, count: int, ids_a_year: int) -> list[Path]:
    files = [dump.with_name(f"year-{number}-of-{count}.psv") for number in range(count)]
    for number, file in enumerate(files):
        if not file.exists():
            draft = file.with_suffix(".draft")
            with duckdb.connect() as db:
                db.execute(EARLIER.format(weeks=54 * (count - 1 - number)))
                db.execute(COPY.format(ids=number * ids_a_year, dump=dump, to=draft))
            draft.rename(file)
    return files


def figures(dump: Path, files: list[Path], scratch: Path) -> tuple[dict[str, float], list[int]]:
    ledger = emptied(scratch) / "ledger"
    sledger = [SLEDGER, "--data", ledger]
    facts = site_facts(scratch, f"{2026 - len(files) - len(files) // 10}-01-01")
    found: dict[str, float] = {}
    for name, words in ("Import", ["import", *files, *facts]), ("Replay", ["replay"]):
        cost = measure(*sledger, *words)
        print(name, cost, file=sys.stderr)
        found |= {f"{name}, s": cost.wall_s, f"{name}'s memory, MB": cost.peak_mb}
    found["Journal, MB"], found["Store, MB"] = sizes_mb(ledger)
    totals = list(map(int, ask(ledger, TOTALS)))
    (job,) = ask(ledger, "SELECT median(job_id)::BIGINT FROM jobs")
    questions = {
        "One job": ["sacct", "-j", job],
        "A month's `sacct`": ["sacct", "-a", "-S", "2025-06-01", "-E", "2025-07-01"],
        "A month's usage": ["report", "usage", "--by=user", "--from=2025-06-01", "--to=2025-07-01"],
    }
    found |= {f"{name}, s": median_s(*sledger, *words) for name, words in questions.items()}
    starts_s = []
    for _ in range(5):
        with serving(ledger) as server:
            starts_s.append(server.start_s)
    found["A server's start, s"] = statistics.median(starts_s)
    with serving(ledger):
        for name, words in questions.items():
            found[f"{name} through it, s"] = median_s(*sledger, *words)
    with stream.kafka(scratch):
        messages, records = stream.prepare(dump, ledger, 1, 20 * stream.RATE)
        watcher = stream.client(stream.GROUP)
        with serving(ledger, "--kafka", stream.BROKERS) as server:
            stream.wait_for(watcher, server, 1)
            delays_s = stream.steady_delays_s(messages, watcher, ledger)
    found["A streamed event's median delay, s"] = statistics.median(delays_s)
    stream.check_records(ledger, records)
    return found, totals


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--years", type=int, default=10)
    args = parser.parse_args()
    dump = dump_in(args.work, args.jobs)
    one, totals = figures(dump, [dump], args.work / "one")
    (last_id,) = ask(args.work / "one/ledger", "SELECT max(job_id) FROM jobs")
    # A child's peak memory is never less than its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as elsewhere:
        files = elsewhere.submit(years, dump, args.years, int(last_id)).result()
    many, all_totals = figures(dump, files, args.work / "many")

    print(f"| | {totals[0]:,} runs | {all_totals[0]:,} runs | Ratio |\n|---|--:|--:|--:|")
    for name in one:
        print(f"| {name} | {one[name]:.4g} | {many[name]:.4g} | {many[name] / one[name]:.1f} |")
    if all_totals != [args.years * total for total in totals]:
        sys.exit(f"the totals {all_totals} are not {args.years} times {totals}")


if __name__ == "__main__":
    main()
