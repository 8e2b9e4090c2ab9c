"""Made-up inputs. DuckDB writes them, and the same rows and seed always give the same files."""

import csv
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import duckdb

SYLLABLES = "['al', 'bre', 'cé', 'dun', 'ek', 'fo', 'gil', 'ha', 'is', 'jø', 'kar', 'lo', 'mi', 'nu', 'ost']"


def connect(seed: int) -> duckdb.DuckDBPyConnection:
    """`pick` gives a number below `count`, and `word` a capitalised word; both follow from their arguments."""
    database = duckdb.connect()
    database.execute(f"""
        SET enable_progress_bar = false;
        CREATE MACRO pick(n, salt, count) AS (hash(concat(n, salt, {seed})) % count)::BIGINT;
        CREATE MACRO part(n, salt) AS {SYLLABLES}[1 + pick(n, salt, 15)];
        CREATE MACRO word(n) AS upper(part(n, 'a')[1]) || part(n, 'b') || part(n, 'c') || part(n, 'd');
    """)
    return database


def write(database: duckdb.DuckDBPyConnection, select: str, path: Path, options: str = "") -> None:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        database.execute(f"COPY ({select}) TO '{path}' {options}")


def people(numbers: str, salt: str) -> str:
    """A person's name and address follow from their number, and all else also from the salt."""
    return f"""
        SELECT word(n % 2003) AS firstName, word(5000 + n % 19997) AS lastName,
            strip_accents(replace(lower(firstName || '.' || lastName), 'ø', 'o')) || n || '@'
                || ['example.com', 'example.org', 'post.example'][1 + n % 3] AS address,
            if(pick(n, '{salt}c', 10) = 0, upper(address[1]) || address[2:], address) AS email,
            if(pick(n, '{salt}e', 20) = 0, NULL, format('+{{}}-555-{{:07}}', 1 + pick(n, '{salt}k', 98),
                pick(n, '{salt}p', 10000000))) AS phone,
            word(pick(n, '{salt}o', 5000)) || [' AB', ', Inc.', ' & Co', ' SARL', NULL][1 + pick(n, 'f', 5)]
                AS company,
            DATE '2015-01-01' + pick(n, '{salt}d', 4000)::INT AS since,
            pick(n, '{salt}n', 500) AS orders,
            (pick(n, '{salt}b', 1000000) / 100)::DECIMAL(9, 2) AS balance
        FROM ({numbers}) numbers(n) ORDER BY pick(n, '{salt}s', 1000000007)"""


def contacts(folder: Path, rows: int, seed: int) -> None:
    """Two layouts that share a fifth of their people, 10,000 changes, and nested events."""
    database, others = connect(seed), "phone, company, since, orders, balance"
    west = people(f"FROM range({rows})", "w")
    east = people(f"FROM range({rows * 4 // 5}, {rows * 9 // 5})", "e")
    changed = people(
        f"FROM range(0, {rows}, {max(rows // 5000, 1)}) UNION FROM range({2 * rows}, {2 * rows + 5000})", "d"
    )
    write(database, f"SELECT firstName, lastName, email, {others} FROM ({west})", folder / "west.csv")
    write(
        database, f"SELECT firstName || ' ' || lastName AS fullName, email, {others} FROM ({east})", folder / "east.csv"
    )
    write(database, f"SELECT firstName, lastName, email, {others} FROM ({changed})", folder / "delta.csv")
    events = f"""
        SELECT format('unit-{{:05}}', pick(n, 'u', 10000)) AS device, n AS seq,
            strftime(TIMESTAMP '2026-01-01' + to_seconds(n), '%Y-%m-%dT%H:%M:%SZ') AS ts,
            {{tempF: (pick(n, 't', 14000) - 2000) / 100, ok: pick(n, 'k', 50) > 0}} AS reading,
            {{city: word(pick(n, 'u', 10000) % 300), floor: n % 12}} AS site
        FROM (FROM range({rows}) UNION ALL FROM range(0, {rows}, 100)) numbers(n) ORDER BY n"""
    write(database, events, folder / "events.jsonl")


def other_formats(folder: Path) -> str:
    """The western contacts as a zip, as XML and as one JSON array. Gives the files' names."""
    west = folder / "west.csv"
    with ZipFile(folder / "formats.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(west, west.name)
    with west.open(newline="") as rows, (folder / "formats.xml").open("w") as out:
        out.write("<people>\n")
        for row in csv.DictReader(rows):
            out.write(f"<person>{''.join(f'<{key}>{escape(text)}</{key}>' for key, text in row.items())}</person>\n")
        out.write("</people>\n")
    connect(0).execute(f"COPY (FROM '{west}') TO '{folder}/formats.json' (ARRAY true)")
    return "formats.zip formats.xml formats.json"
