"""An SMTP server and an HTTP receiver on loopback, which write what they take into a file.

Usage: receivers.py PORT FILE. SMTP is on PORT, and HTTP on the next. While FILE.busy exists, both
refuse what they are sent.
"""

import email.policy
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

PORT, FILE = int(sys.argv[1]), Path(sys.argv[2])
BUSY = FILE.with_suffix(".busy")


def write(**message: str) -> None:
    with FILE.open("a") as out:
        out.write(json.dumps(message) + "\n")


class Mailbox:
    async def handle_DATA(self, _smtp: SMTP, _session: Session, envelope: Envelope) -> str:
        if BUSY.exists():
            return "451 Try again later"
        mail = email.message_from_bytes(
            envelope.original_content or b"", policy=email.policy.default
        )
        write(to=",".join(envelope.rcpt_tos), subject=mail["Subject"], text=mail.get_content())
        return "250 OK"


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        is_taken = not BUSY.exists() and self.headers["Authorization"] == "Bearer secret"
        if is_taken:
            write(to="webhook", subject=json.loads(body)["text"], text=body)
        self.send_response(204 if is_taken else 503)
        self.end_headers()


if __name__ == "__main__":
    Controller(Mailbox(), hostname="127.0.0.1", port=PORT, ready_timeout=120).start()
    HTTPServer(("127.0.0.1", PORT + 1), Webhook).serve_forever()
