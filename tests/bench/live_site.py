"""The files and events of the site in live_site.sql, and its right totals.

Run these functions in a process of their own. A child's peak memory is never less than its
parent's, so the process that times sledger must stay small.
"""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import fastavro
from measuring import ROOT

CLUSTER = "live"
FIRST_AT = 1_735_689_600  # 2025-01-01 in UTC
DAY_S, POLL_S = 86_400, 60
ACCOUNTS, USERS = 2_000, 18_000
# These prices make whole millionths of each second, so that a bill has no rounding.
PRICES = ["cpu=0.036", "gres/gpu=1.8"]
MILLIONTHS_PER_CPU_S, MILLIONTHS_PER_GPU_S = 10, 500

SCHEMA_FILE = ROOT / "schemas/released/sledger.Event.1.avsc"
SCHEMA = fastavro.parse_schema(json.loads(SCHEMA_FILE.read_text()))
FINGERPRINT = fastavro.schema.fingerprint(
    fastavro.schema.to_parsing_canonical_form(SCHEMA), "CRC-64-AVRO"
)
Event = dict[str, Any]
# A Kafka message's key and value.
Message = tuple[bytes, bytes]


class Totals(NamedTuple):
    runs: int
    steps: int
    cpu_s: int
    gpu_s: int

    def millionths(self) -> int:
        return self.cpu_s * MILLIONTHS_PER_CPU_S + self.gpu_s * MILLIONTHS_PER_GPU_S


def generate(site: Path, days: int, seed: int) -> None:
    with duckdb.connect(site) as db:
        for name, value in ("seed", seed), ("first_at", FIRST_AT), ("days", days):
            db.execute(f"SET VARIABLE {name} = {value}::BIGINT")
        db.execute(Path(__file__).with_suffix(".sql").read_text())


def totals(site: Path, until: int) -> Totals:
    with duckdb.connect(site, read_only=True) as db:
        return Totals(*db.execute("FROM totals(?)", [until]).fetchall()[0])


def write_dump(site: Path, since: int, until: int, to: Path) -> None:
    with duckdb.connect(site, read_only=True) as db:
        db.sql(f"FROM dump({since}, {until})").to_csv(str(to), sep="|")


def write_associations(week: int, to: Path) -> None:
    """Each week, the shares of one user in a hundred change."""
    rows = ["Cluster|Account|User|Partition|ID|ParentName|Share", f"{CLUSTER}|root|||1||1"]
    rows += [f"{CLUSTER}|a{n}|||{2 + n}|root|1" for n in range(ACCOUNTS)]
    for n in range(USERS):
        shares = 1 + (week + n % 100) // 100
        rows.append(f"{CLUSTER}|a{n % ACCOUNTS}|u{n}||{2 + ACCOUNTS + n}||{shares}")
    to.write_text("\n".join([*rows, ""]))


def write_capacity(to: Path) -> None:
    tres = "billing=128000,cpu=128000,gres/gpu=2000,mem=512000G,node=2000"
    rows = ["Cluster|NodeName|TimeStart|TimeEnd|State|Reason|TRES"]
    rows += [f"{CLUSTER}||2025-01-01T00:00:00|Unknown||Cluster Registered TRES|{tres}"]
    to.write_text("\n".join([*rows, ""]))


def write_settings(to: Path) -> None:
    settings = [f"ClusterName={CLUSTER}", "PriorityType=priority/multifactor", "SlurmctldHost=head"]
    settings += ["PriorityDecayHalfLife=7-0", "AccountingStorageEnforce=limits"]
    to.write_text("\n".join([*settings, "AccountingStorageTRES=gres/gpu", ""]))


def heartbeat(job_ids: list[int], at: int) -> Event:
    body = "sledger.Heartbeat", {"job_ids": job_ids}
    return {"cluster": CLUSTER, "source": "CONTROLLER", "as_of": at, "body": body}


def event_of(row: dict[str, Any], polled_at: int) -> Event:
    """A run or a step, as a poll sees it."""
    has_ended = row["ended_at"] <= polled_at
    job = {"job_id": row["job_id"], "submitted_at": row["submitted_at"]}
    job |= {"array_job_id": row["array_id"], "array_task_id": row["task"]}
    usage = {"total_cpu_us": row["cpu_ms"] * 1000} if has_ended else {}
    if has_ended and row["step"]:
        usage["max_rss_bytes"] = row["max_rss_kib"] * 1024
    execution = {name: row[name] for name in ("account", "started_at", "node_list", "alloc_tres")}
    execution |= {
        "name": row["step"] or f"run{row['user_number'] % 97}",
        "state": row["state"] if has_ended else "RUNNING",
        "ended_at": row["ended_at"] if has_ended else None,
        "usage": usage,
    }
    body = {"phase": "ENDED" if has_ended else "STARTED", "job": job, "execution": execution}
    if row["step"]:
        named = "sledger.StepEvent", body | {"step": row["step"]}
    else:
        owner = {"user_name": row["user_name"], "partition": row["partition"], "qos": "normal"}
        named = "sledger.JobEvent", body | owner | {"eligible_at": row["submitted_at"]}
    as_of = min(row["ended_at"], polled_at)
    return {"cluster": CLUSTER, "source": "SACCT", "as_of": as_of, "body": named}


def pending_array(row: dict[str, Any]) -> Event:
    job = {"job_id": row["array_id"], "array_job_id": row["array_id"], "array_tasks": "0-4999"}
    body = {
        "phase": "SUBMITTED",
        "job": job | {"submitted_at": row["submitted_at"]},
        "user_name": row["user_name"],
        "eligible_at": row["submitted_at"],
        "req_tres": row["alloc_tres"],
        "execution": {"account": row["account"], "state": "PENDING", "usage": {}},
    }
    named = "sledger.JobEvent", body
    return {"cluster": CLUSTER, "source": "SACCT", "as_of": row["submitted_at"], "body": named}


def events_of_poll(db: duckdb.DuckDBPyConnection, at: int) -> Iterator[Event]:
    changed = f"FROM recent WHERE started_at <= {at} AND ended_at > {at - POLL_S}"
    news = f"{changed} AND (started_at > {at - POLL_S} OR ended_at <= {at})"
    for row in db.sql(news).to_arrow_table().to_pylist():
        if row["task"] == 0 and not row["step"] and row["started_at"] > at - POLL_S:
            yield pending_array(row)
        yield event_of(row, at)
    running = db.sql(f"SELECT job_id {changed} AND ended_at > {at} AND step IS NULL ORDER BY 1")
    yield heartbeat([job_id for (job_id,) in running.fetchall()], at)


def message_of(event: Event) -> Message:
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, SCHEMA, event)
    job = event["body"][1].get("job")
    key = f"{CLUSTER}/{job['job_id']}" if job else CLUSTER
    return key.encode(), b"\xc3\x01" + bytes.fromhex(FINGERPRINT) + datum.getvalue()


def polls(site: Path, since: int, count: int) -> list[list[Message]]:
    """What a collector sends each minute: the records that have changed, and a heartbeat."""
    until = since + count * POLL_S
    with duckdb.connect(site, read_only=True) as db:
        recent = f"FROM records WHERE started_at <= {until} AND ended_at > {since}"
        db.execute(f"CREATE TEMP TABLE recent AS {recent}")
        times = range(since + POLL_S, until + 1, POLL_S)
        return [list(map(message_of, events_of_poll(db, at))) for at in times]
