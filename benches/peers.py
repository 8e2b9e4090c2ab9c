"""The jobs in DuckDB and Polars, each in the quickest way that gives the same records.

DuckDB's table has no key, and Polars rewrites one Parquet file with no transaction.
"""

from pathlib import Path

import duckdb
import polars as pl

FIELDS = ["fullName", "email", "phone", "company", "since", "orders", "balance", "region"]
READINGS = """SELECT DISTINCT device || '#' || seq AS id, device, ts, (reading.tempF - 32) / 1.8 AS tempC,
    reading.ok AS ok, site.city AS city FROM read_json('{}')"""


def connect(store: Path) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(store / "peer.duckdb")
    return database.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")


def contacts_sql(file: Path) -> str:
    name, region = ("fullName", "east") if file.stem == "east" else ("firstName || ' ' || lastName", "west")
    return f"""SELECT lower(email) AS id, {name} AS fullName, email, phone, company, since, orders, balance,
        '{region}' AS region FROM read_csv('{file}')"""


def with_duckdb(job: str, inputs: Path, store: Path) -> int:
    with connect(store) as database:
        if job == "export":
            return int(database.execute(f"COPY Contact TO '{store}/export.csv'").fetchall()[0][0])
        if job == "events":
            database.execute(f"CREATE TABLE Reading AS {READINGS.format(inputs / 'events.jsonl')}")
            return int(database.execute("SELECT count(*) FROM Reading").fetchall()[0][0])
        if job == "merge":
            database.execute(f"CREATE TABLE Contact AS {contacts_sql(inputs / 'west.csv')}")
        # MERGE and ON CONFLICT are both slower than deleting and inserting.
        kept = ", ".join(f"coalesce(later.{field}, Contact.{field})" for field in FIELDS)
        later = contacts_sql(inputs / ("east.csv" if job == "merge" else "delta.csv"))
        database.execute(f"""BEGIN;
            CREATE TEMP TABLE merged AS SELECT id, {kept} FROM ({later}) later LEFT JOIN Contact USING (id);
            DELETE FROM Contact USING merged WHERE Contact.id = merged.id;
            INSERT INTO Contact FROM merged; COMMIT""")
        return int(database.execute("SELECT count(*) FROM Contact").fetchall()[0][0])


def contacts_frame(file: Path) -> pl.LazyFrame:
    is_east = file.stem == "east"
    return pl.scan_csv(file).select(
        pl.col("email").str.to_lowercase().alias("id"),
        pl.col("fullName") if is_east else pl.concat_str("firstName", "lastName", separator=" ").alias("fullName"),
        *FIELDS[1:4],
        pl.col("since").str.to_date("%Y-%m-%d"),
        "orders",
        "balance",
        region=pl.lit("east" if is_east else "west"),
    )


def with_polars(job: str, inputs: Path, store: Path) -> int:
    stored = store / ("readings.parquet" if job == "events" else "contacts.parquet")
    if job == "export":
        pl.scan_parquet(stored).sink_csv(store / "export.csv", maintain_order=False)
    else:
        if job == "events":
            records = pl.scan_ndjson(inputs / "events.jsonl").select(
                "device",
                pl.col("ts").str.to_datetime("%Y-%m-%dT%H:%M:%SZ"),
                pl.col("reading").struct["ok"],
                pl.col("site").struct["city"],
                id=pl.concat_str("device", "seq", separator="#"),
                tempC=(pl.col("reading").struct["tempF"] - 32) / 1.8,
            )
            records = records.unique("id", keep="last")
        else:
            earlier = contacts_frame(inputs / "west.csv") if job == "merge" else pl.scan_parquet(stored)
            later = contacts_frame(inputs / ("east.csv" if job == "merge" else "delta.csv"))
            records = earlier.update(later, on="id", how="full")
        records.sink_parquet(store / "draft.parquet", compression="lz4", sync_on_close="all")
        (store / "draft.parquet").replace(stored)
    return int(pl.scan_parquet(stored).select(pl.len()).collect().item())


def differing(entity: str, exported: Path, store: Path) -> int:
    """How many records are only in braid's export, or only in DuckDB's table."""
    columns = "id, device, epoch(ts), round(tempC, 6), ok, city" if entity == "Reading" else f"id, {', '.join(FIELDS)}"
    ours, theirs = (f"SELECT {columns} FROM {each}" for each in [f"'{exported}'", entity])
    query = f"SELECT count(*) FROM (({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}))"
    return int(connect(store).execute(query).fetchall()[0][0])


def query(statement: str, store: Path) -> int:
    return len(connect(store).execute(statement).fetchall())


def differing_files(one: str, other: str) -> int:
    ours, theirs = (f"SELECT id, {', '.join(FIELDS)} FROM '{each}'" for each in [one, other])
    query = f"SELECT count(*) FROM (({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}))"
    return int(duckdb.connect().execute("SET enable_progress_bar = false").execute(query).fetchall()[0][0])
