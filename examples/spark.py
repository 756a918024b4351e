"""Run Spark SQL on an export, and print its answer as CSV.

    sledger export DIR --format delta
    python3 spark.py DIR queries/spark/usage.sql

It needs Java 17 and `pip install pyspark delta-spark`, which fetches Delta's jars at its first start.
"""

import csv
import sys
from pathlib import Path

from delta import configure_spark_with_delta_pip  # type: ignore[import-not-found]
from pyspark.sql import SparkSession  # type: ignore[import-not-found]

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
}


def session_on(export: Path) -> SparkSession:
    """It has a view of each of the export's tables. With no master set, Spark runs on this host."""
    builder = SparkSession.builder.config(map=SETTINGS)
    spark = configure_spark_with_delta_pip(builder).getOrCreate()
    for log in export.resolve().glob("*/_delta_log"):
        spark.read.format("delta").load(str(log.parent)).createOrReplaceTempView(log.parent.name)
    return spark


if __name__ == "__main__":
    export, query = map(Path, sys.argv[1:])
    answer = session_on(export).sql(query.read_text())
    csv.writer(sys.stdout).writerows([answer.columns, *answer.collect()])
