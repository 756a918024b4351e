"""Print a ledger's journal as JSON lines, with nothing but fastavro.

Usage: read_journal.py JOURNAL_DIR SCHEMAS_DIR
"""

import json
import sys
from pathlib import Path

import fastavro
from fastavro.schema import load_schema


def main() -> None:
    journal, schemas = map(Path, sys.argv[1:])
    # Reading by the published files shows that they describe what is written.
    schema = load_schema(str(schemas / "sledger.JournalEntry.avsc"))
    for path in sorted(journal.glob("*.avro")):
        with path.open("rb") as file:
            for entry in fastavro.reader(file, reader_schema=schema):
                print(json.dumps(entry, default=bytes.hex))


if __name__ == "__main__":
    main()
