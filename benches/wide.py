"""Inputs of other shapes, and the features that the core jobs leave out. Each is timed once."""

import shutil
from pathlib import Path

from harness import Bench, Timing, python, report
from studio import Studio

FAMILIES = {
    "text": "padLeft(titleCase(replace(trim(fullName), 'a', 'b')), 30, '.') == upperCase(email)",
    "regular expressions": "matches(regexReplace(phone, '[^0-9]', ''), '^9+$')",
    "numbers": "round(abs(balance * orders) / 3, 2) < 0",
    "dates": "formatDate(addDays(since, 30), '%d/%m/%Y') == ''",
    "conversion": "toInt(toString(orders)) < 0",
    "nulls": "coalesce(nullIf(company, ''), phone, email) == ''",
    "lists": "join(split(email, '.'), '-') == ''",
    "hashes": "sha256(email) == md5(email)",
}


def shapes(rows: int) -> dict[str, str]:
    columns = ", ".join(f"pick(n, '{at}', 1000){' || chr(120)' * (at % 2)} AS c{at}" for at in range(500))
    text = "repeat(word(n) || ', \"' || word(n + 1) || '\"' || chr(10), 200)"
    return {
        "500 columns": f"SELECT n AS id, {columns} FROM range({rows // 20}) t(n)",
        "long quoted text": f"SELECT n AS id, {text} AS text FROM range({rows // 40}) t(n)",
        "sorted ids": f"SELECT format('{{:010}}', n) AS id, word(n) AS name FROM range({rows}) t(n)",
        "random ids": f"SELECT md5(n::TEXT) AS id, word(n) AS name FROM range({rows}) t(n)",
        "ids with a 40-byte prefix": f"SELECT repeat('p', 40) || hash(n) AS id, word(n) AS name FROM range({rows}) t(n)",
        f"one id {rows // 2:,} times": f"SELECT 'one' AS id, word(n) AS name FROM range({rows // 2}) t(n)",
    }


def load(bench: Bench, name: str, file: Path, *options: str) -> None:
    """An import and an export, beside DuckDB loading a table with no key."""
    braid, store = bench.workspace(), bench.folder / "peers"
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir()
    theirs = python("peers", f"""query("CREATE TABLE t AS FROM '{file}'; CHECKPOINT", {store!r})""")
    report(f"{name}, import", braid("import", file, "--entity", "T", *options), {"duckdb": theirs})
    report(f"{name}, export", braid("query", "T", "--format", "csv", "-o", "/dev/null"))


def queries(bench: Bench, inputs: Path) -> None:
    braid, store = bench.workspace("contacts"), bench.folder / "peers"
    braid("run", "West", "East")
    python("peers", f"with_duckdb('merge', {inputs!r}, {store!r})")
    for name, options, clauses in [
        ("filter", ["--filter", "orders == 7"], "WHERE orders = 7"),
        ("filter with a limit", ["--filter", "orders == 7", "--limit", "100"], "WHERE orders = 7 LIMIT 100"),
        ("order by", ["--order-by", "balance"], "ORDER BY balance"),
        ("order by with a limit", ["--order-by", "balance", "--limit", "100"], "ORDER BY balance LIMIT 100"),
    ]:
        copy = f"COPY (FROM Contact {clauses}) TO '/dev/null' (FORMAT csv, USE_TMP_FILE false, PRESERVE_ORDER true)"
        theirs = python("peers", f"query({copy!r}, {store!r})")
        report(name, braid("query", "Contact", *options, "--format", "csv", "-o", "/dev/null"), {"duckdb": theirs})
    for name, condition in FAMILIES.items():
        report(f"functions of {name}", braid("query", "Contact", "--count", "--filter", condition))
    for extension, limit in [("jsonl", []), ("parquet", []), ("xlsx", ["--limit", str(bench.rows // 10)])]:
        report(f"export to {extension}", braid("query", "Contact", *limit, "-o", bench.folder / f"export.{extension}"))
    report("conflicts", braid("conflicts", "Contact", "--json"))
    report("diff", braid("diff", "2"))
    report("compact", braid("compact"))


def many(bench: Bench, west: Path) -> None:
    with west.open() as file:
        header, lines = file.readline(), [file.readline() for _ in range(bench.rows // 40)]
    braid = bench.workspace("contacts")
    definitions = 'system.Here = { kind = "folder", root = "." }\n'
    for at in range(50):
        (braid.folder / f"{at}.csv").write_text(header + "".join(lines))
        definitions += f'collection.C{at} = {{ system = "Here", path = "{at}.csv", source = "WestRow" }}\n'
    braid.apply(definitions)
    report("50 collections with the same ids, run", braid("run", *(f"C{at}" for at in range(50))))
    report("50 collections, export", braid("query", "Contact", "--format", "csv", "-o", "/dev/null"))

    braid, total = bench.workspace("contacts"), Timing(0)
    braid.apply(definitions)
    for at in range(1000):
        (braid.folder / "0.csv").write_text(header + "".join(lines[at * 37 % len(lines) :][:100]))
        total += braid("run", "C0")
    report("1,000 small runs", total)
    report("after them, export", braid("query", "Contact", "--format", "csv", "-o", "/dev/null"))
    report("after them, one record", braid("query", "Contact", "--limit", "1"))

    with (braid.folder / "1.csv").open("a") as file:
        while file.tell() < bench.rows * 5000:
            file.write("".join(lines))
    studio = Studio(braid)
    studio.find("Reading")
    report(f"preview of a file of {bench.rows // 200:,} MB", studio.press("/C1\r", lines[2].split(",")[1].encode()))
    studio.close()
    (braid.folder / "1.csv").unlink()


def run(bench: Bench) -> None:
    inputs = bench.inputs()

    def made(select: str, name: str) -> Path:
        python("inputs", f"write(connect({bench.seed}), {select!r}, {inputs / name!r})")
        return inputs / name

    for name, select in shapes(bench.rows).items():
        load(bench, name, made(select, f"{name}.csv"))
    for extension in ["csv", "csv.gz", "csv.zst", "jsonl", "parquet"]:
        load(bench, extension, made(f"FROM '{inputs}/west.csv'", f"formats.{extension}"), "--id", "email")
    for name in python("inputs", f"other_formats({inputs!r})").printed.split():
        report(f"{name}, import", bench.workspace()("import", inputs / name, "--entity", "T", "--id", "email"))
    queries(bench, inputs)
    report("xlsx, import", bench.workspace()("import", bench.folder / "export.xlsx", "--entity", "T"))
    many(bench, inputs / "west.csv")
