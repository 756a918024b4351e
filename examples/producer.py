"""Put one finished job into a ledger, through Kafka.

    pip install confluent-kafka fastavro
    python3 examples/producer.py BROKERS CLUSTER

The topic sledger.CLUSTER must exist. docs/events.md describes the messages.
"""

import io
import json
import sys
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka import KafkaError, Message, Producer

SCHEMA_FILE = Path(__file__).resolve().parents[1] / "schemas/released/sledger.Event.1.avsc"
SCHEMA = fastavro.parse_schema(json.loads(SCHEMA_FILE.read_text()))
FINGERPRINT = fastavro.schema.fingerprint(
    fastavro.schema.to_parsing_canonical_form(SCHEMA), "CRC-64-AVRO"
)


def finished_job(cluster: str, job_id: int) -> dict[str, Any]:
    started_at, ended_at = 1_740_787_200, 1_740_794_400
    job = {
        "phase": "ENDED",
        "job": {"job_id": job_id, "submitted_at": started_at - 60},
        "user_name": "ana",
        "partition": "gpu",
        "execution": {
            "name": "train",
            "account": "physics",
            "state": "COMPLETED",
            "started_at": started_at,
            "ended_at": ended_at,
            "node_list": "gpu01",
            "alloc_tres": "cpu=8,gres/gpu=2,mem=64G,node=1",
            "usage": {},
        },
    }
    return {
        "cluster": cluster,
        "source": "SACCT",
        "as_of": ended_at,
        "body": ("sledger.JobEvent", job),
    }


def single_object(event: dict[str, Any]) -> bytes:
    datum = io.BytesIO()
    fastavro.schemaless_writer(datum, SCHEMA, event)
    return b"\xc3\x01" + bytes.fromhex(FINGERPRINT) + datum.getvalue()


def stop_on_failure(error: KafkaError | None, _: Message) -> None:
    if error:
        sys.exit(f"not delivered: {error}")


def main(brokers: str, cluster: str) -> None:
    producer = Producer(
        {"bootstrap.servers": brokers, "enable.idempotence": True, "partitioner": "murmur2_random"}
    )
    job_id = 4242
    message = single_object(finished_job(cluster, job_id))
    key = f"{cluster}/{job_id}"
    producer.produce(f"sledger.{cluster}", message, key, on_delivery=stop_on_failure)
    if producer.flush(60):
        sys.exit("not delivered: no broker answered")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
