"""Generate a client from a server's /openapi.json, and read a report and a statement with it."""

import importlib
import io
import os
import subprocess
import sys
import urllib.request
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType

URL, TOKEN = sys.argv[1], os.environ["SLEDGER_TOKEN"]

request = urllib.request.Request(
    f"{URL}/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}
)
with urllib.request.urlopen(request) as answer:
    Path("openapi.json").write_bytes(answer.read())
subprocess.run(
    ["openapi-python-client", "generate", "--path=openapi.json", "--meta=none"],
    check=True,
    stdout=sys.stderr,
)
sys.path.insert(0, os.getcwd())


def generated(name: str) -> ModuleType:
    return importlib.import_module(f"sledger_client.{name}")


models = generated("models")
client = generated("client").AuthenticatedClient(
    base_url=URL, token=TOKEN, httpx_args={"trust_env": False}
)

usage = generated("api.default.reports_usage").sync(
    client=client, by=["account", "month"], from_="2025-03-01"
)
assert all(isinstance(row, models.UsageRow) for row in usage), usage
for row in usage:
    print("usage", row.account, row.month, row.jobs, row.cpu_hours, row.node_hours)

statement = generated("api.default.statements_month").sync("2025-03", client=client)
assert all(isinstance(row, models.StatementRow) for row in statement), statement
for row in statement:
    print("statement", row.account, row.kind, row.tres, row.quantity, row.price, row.amount)

(line,) = generated("api.default.statements_month_jobs").sync(
    "2025-03", client=client, account=["biology"]
)
assert line.started_at == datetime(2025, 3, 1, 1, tzinfo=UTC), line

problem = generated("api.default.jobs_job").sync("77", client=client)
assert isinstance(problem, models.Problem), problem
print("problem", problem.status, problem.kind, problem["job"])

query = generated("types").File(payload=io.BytesIO(b"SELECT count(*) AS runs FROM jobs"))
(row,) = generated("api.default.sql").sync(client=client, body=query)
print("sql", row["runs"])
