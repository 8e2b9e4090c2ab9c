"""Loading from PostgreSQL beside dlt, Sling and COPY, and delivering to it. Run it under .ci/with-services."""

import os
import shutil
import sysconfig
from pathlib import Path

from harness import Bench, Timing, python, report, timed

COLUMNS = """"firstName" text, "lastName" text, email text PRIMARY KEY, phone text, company text, since date,
    orders int, balance numeric(9, 2)"""


def psql(url: str, *commands: str) -> Timing:
    return timed("psql", "-Xq", "-vON_ERROR_STOP=1", url, *(f"-c{command}" for command in commands))


def run(bench: Bench) -> None:
    url = f"postgresql://tester:tester-secret@127.0.0.1:{os.environ['BRAID_TEST_POSTGRES']}/postgres?sslmode=disable"
    os.environ.update(BENCH_URL=url, SLING_DISABLE_TELEMETRY="true", SLING_HOME_DIR=str(bench.folder / "sling"))
    inputs, output = bench.inputs(), bench.folder / "output"
    fill = f"\\copy west FROM '{inputs}/west.csv' CSV HEADER"
    psql(url, "DROP TABLE IF EXISTS west", f"CREATE TABLE west ({COLUMNS})", fill, "VACUUM ANALYZE west", "CHECKPOINT")
    sling = next(path for path in Path(sysconfig.get_path("purelib")).rglob("sling-linux*") if path.is_file())
    system = 'system.Db = { kind = "postgres", url = "env:BENCH_URL" }\n'
    timings: dict[str, list[Timing]] = {name: [] for name in ["braid", "COPY", "dlt", "Sling", "first", "changes"]}
    for _ in range(bench.rounds):
        braid = bench.workspace("contacts")
        braid.apply(system + 'collection.Table = { system = "Db", table = "west", source = "WestRow" }')
        timings["braid"].append(braid("run", "Table"))
        assert braid("query", "Contact", "--count").printed == str(bench.rows)
        timings["COPY"].append(psql(url, "\\copy west TO /dev/null"))
        shutil.rmtree(output, ignore_errors=True)
        timings["dlt"].append(python("loaders", f"with_dlt({url!r}, {output!r})"))
        source = ["--src-conn", url, "--src-stream", "public.west"]
        timings["Sling"].append(timed(sling, "run", *source, "--tgt-object", f"file://{output}/west.csv"))

        braid = bench.workspace("contacts")
        braid.apply(system + 'delivery.Copy = { entity = "Contact", system = "Db", table = "copy", when = "manual" }')
        braid("run", "West", "East")
        psql(url, "DROP TABLE IF EXISTS copy", "CHECKPOINT")
        timings["first"].append(braid("deliver", "Copy"))
        psql(url, "VACUUM ANALYZE copy", "CHECKPOINT")
        braid("run", "Delta")
        timings["changes"].append(braid("deliver", "Copy"))
    best = {name: min(each) for name, each in timings.items()}
    report("load from PostgreSQL", best["braid"], {name: best[name] for name in ["dlt", "Sling"]})
    report("the same", best["braid"], {"COPY to /dev/null": best["COPY"]})
    report(best["changes"].printed, best["changes"], {"the first delivery": best["first"]})
    report("a delivery that compares every record", braid("deliver", "Copy", "--full"))
