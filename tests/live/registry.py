"""A stand-in for a schema registry, and Confluent's own client of one.

registry.py serve PORT                  keeps its schemas in schemas.json
registry.py copy URL BROKERS TOPIC      reads a job's event, and sends it again as the next job
"""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

SCHEMAS = Path("schemas.json")
RELEASED = Path(__file__).resolve().parents[2] / "schemas/released/sledger.Event.1.avsc"
CREDENTIALS = "ana:secret"


class Registry(BaseHTTPRequestHandler):
    def answer(self, body: object | None) -> None:
        expected = "Basic " + base64.b64encode(CREDENTIALS.encode()).decode()
        status = 401 if self.headers["Authorization"] != expected else 200 if body else 404
        self.send_response(status)
        self.end_headers()
        failure = {"error_code": status, "message": "refused"}
        self.wfile.write(json.dumps(body if status == 200 else failure).encode())

    def schemas(self) -> dict[str, str]:
        return json.loads(SCHEMAS.read_text()) if SCHEMAS.exists() else {}

    def do_GET(self) -> None:
        schema = self.schemas().get(self.path.split("?")[0].removeprefix("/base/schemas/ids/"))
        self.answer({"schema": schema} if schema else None)

    def do_POST(self) -> None:
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["schema"]
        if not self.path.startswith("/base/subjects/sledger.west-value/versions"):
            return self.answer(None)
        number = 300 + len(self.schemas())
        SCHEMAS.write_text(json.dumps(self.schemas() | {number: schema}))
        self.answer({"id": number})


def copy(url: str, brokers: str, topic: str) -> None:
    client = SchemaRegistryClient({"url": url, "basic.auth.user.info": CREDENTIALS})
    consumer = Consumer(
        {"bootstrap.servers": brokers, "group.id": "copy", "auto.offset.reset": "earliest"}
    )
    consumer.subscribe([topic])
    message: Any = consumer.poll(120)
    context = SerializationContext(topic, MessageField.VALUE)
    event: Any = AvroDeserializer(client, return_record_name=True)(message.value(), context)
    _, job = event["body"]
    print(f"{message.key().decode()}: job {job['job']['job_id']} of {job['user_name']}")
    job["job"]["job_id"] += 1
    producer = Producer({"bootstrap.servers": brokers})
    producer.produce(topic, AvroSerializer(client, RELEASED.read_text())(event, context))
    sys.exit(producer.flush(60))


if sys.argv[1] == "serve":
    server = HTTPServer(("127.0.0.1", int(sys.argv[2])), Registry)
    print("ready", file=sys.stderr)
    server.serve_forever()
else:
    copy(*sys.argv[2:])
