"""dlt in its quickest setting: ConnectorX reads Arrow, and the destination is a folder of Parquet."""

import os
from pathlib import Path

import dlt
from dlt.sources.sql_database import sql_table


def with_dlt(url: str, output: Path) -> None:
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    destination = dlt.destinations.filesystem(str(output / "data"))
    pipeline = dlt.pipeline("west", pipelines_dir=str(output / "work"), destination=destination)
    credentials = url.replace("postgresql:", "postgresql+psycopg2:")
    table = sql_table(credentials, table="west", backend="connectorx", backend_kwargs={"conn": url})
    pipeline.run(table, loader_file_format="parquet")
