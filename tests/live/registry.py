"""A stand-in for a schema registry, and Confluent's own client of one.

registry.py serve PORT                  keeps its schemas in schemas.json
registry.py copy URL BROKERS TOPIC      reads a job's event, and sends it again as the next job.
                                        Then sends a message whose schema nobody registered

Both speak HTTPS, with cert.pem and key.pem. The registry is under /base, and /html is a web page.
"""

import base64
import json
import ssl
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
CREDENTIALS = "ana:hunter2"


def failure(error_code: int) -> str:
    return json.dumps({"error_code": error_code, "message": "refused"})


class Registry(BaseHTTPRequestHandler):
    def answer(self, status: int, body: str) -> None:
        expected = "Basic " + base64.b64encode(CREDENTIALS.encode()).decode()
        if self.headers["Authorization"] != expected:
            status, body = 401, failure(401)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def schemas(self) -> dict[str, str]:
        return json.loads(SCHEMAS.read_text()) if SCHEMAS.exists() else {}

    def do_GET(self) -> None:
        folder, _, number = self.path.split("?")[0].rpartition("/")
        if folder.startswith("/html/"):
            self.answer(200, f"<html>Welcome, {CREDENTIALS}</html>")
        elif folder != "/base/schemas/ids":
            self.answer(404, failure(404))
        elif schema := self.schemas().get(number):
            self.answer(200, json.dumps({"schema": schema}))
        else:
            self.answer(404, failure(40403))

    def do_POST(self) -> None:
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["schema"]
        if not self.path.startswith("/base/subjects/sledger.west-value/versions"):
            return self.answer(404, failure(404))
        number = 300 + len(self.schemas())
        SCHEMAS.write_text(json.dumps(self.schemas() | {number: schema}))
        self.answer(200, json.dumps({"id": number}))


def copy(url: str, brokers: str, topic: str) -> None:
    client = SchemaRegistryClient(
        {"url": url, "basic.auth.user.info": CREDENTIALS, "ssl.ca.location": "cert.pem"}
    )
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
    next_job = AvroSerializer(client, RELEASED.read_text())(event, context)
    for payload in (next_job, b"\0\0\0\0\1"):
        producer.produce(topic, payload)
    sys.exit(producer.flush(60))


if sys.argv[1] == "serve":
    server = HTTPServer(("127.0.0.1", int(sys.argv[2])), Registry)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    print("ready", file=sys.stderr)
    server.serve_forever()
else:
    copy(*sys.argv[2:])
