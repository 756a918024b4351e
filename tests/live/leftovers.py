"""Print each file below some folders that has any of some words, as other programs than ours read it.

Usage: leftovers.py WORD,... DIR...
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
import fastavro
import pyarrow.parquet as pq  # type: ignore[import-untyped]

TABLES = "SELECT schema_name || '.' || table_name FROM duckdb_tables()"


def readings(path: Path) -> Iterator[str]:
    yield path.read_bytes().decode("latin-1")
    if path.suffix == ".avro":
        with path.open("rb") as file:
            yield from map(repr, fastavro.reader(file))
    elif path.suffix == ".parquet":
        yield repr(pq.ParquetFile(path).read().to_pylist())
    elif path.suffix == ".duckdb":
        # A server has it locked.
        with tempfile.TemporaryDirectory() as folder:
            for part in path.parent.glob(f"{path.name}*"):
                shutil.copy(part, folder)
            with duckdb.connect(Path(folder, path.name)) as store:
                for (table,) in store.sql(TABLES).fetchall():
                    yield repr(store.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {table}").fetchall())


words, folders = sys.argv[1].lower().split(","), sys.argv[2:]
for path in sorted(it for folder in folders for it in Path(folder).rglob("*") if it.is_file()):
    text = "".join(readings(path)).lower()
    for word in words:
        if (at := text.find(word)) >= 0:
            print(word, path, ascii(text[max(0, at - 80) : at + 40]))
