"""The job merge on two Spark executors, from MinIO, beside Spark SQL. Run it under .ci/with-services."""

import json
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from harness import HERE, Bench, Timing, python, report, timed

MASTER = ["--master", "local-cluster[2,1,1024]"]
OPTIONS = ["--conf", "spark.ui.enabled=false"]


def ancestors(process: int) -> list[int]:
    parent = int(Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[1])
    return [parent, *ancestors(parent)] if parent else []


def kill_an_executor(killed: list[int], ended: threading.Event) -> None:
    """Waits for a fold stage that descends from this process, and kills the executor that runs it."""
    while not killed and not ended.is_set():
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if b"\0fold\0" in (entry / "cmdline").read_bytes() and not killed:
                    line = ancestors(int(entry.name))
                    own = line[: line.index(os.getpid())] if os.getpid() in line else []
                    killed += [each for each in own if b"ExecutorBackend" in Path(f"/proc/{each}/cmdline").read_bytes()]
        time.sleep(0.02)
    for executor in killed:
        os.kill(executor, signal.SIGKILL)


def counts(runs: Timing) -> list[list[int]]:
    objects = [json.loads(line) for line in runs.printed.splitlines() if line.startswith("{")]
    return [[run[count] for count in ["read", "loaded", "filtered", "rejected"]] for run in objects]


def run(bench: Bench) -> None:
    inputs, output, endpoint = bench.inputs(), bench.folder / "spark", os.environ["BRAID_TEST_S3"]
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    for name in ["west.csv", "east.csv"]:
        timed("curl", "-fsS", "-T", inputs / name, f"{endpoint}/open/bench/{name}")
    braid = bench.workspace("contacts")
    braid.apply(f"""system.Inputs = {{ kind = "s3", bucket = "open", root = "bench", endpoint = "{endpoint}", \
        access-key-id = "tester", secret-access-key = "tester-secret" }}""")
    embedded = braid("run", "West", "East", "--json")
    braid("query", "Contact", "-o", bench.folder / "embedded.parquet")

    def verify(folder: Path) -> None:
        files = (str(bench.folder / "embedded.parquet"), f"{folder}/*.parquet")
        assert python("peers", f"differing_files{files!r}").printed == "0", folder

    def on_spark() -> Timing:
        shutil.rmtree(output, ignore_errors=True)
        runs = braid("run", "West", "East", "--json", "--engine", "spark", *MASTER, "--output", output, "--", *OPTIONS)
        assert counts(runs) == counts(embedded)
        verify(output / "Contact")
        return Timing(runs.seconds)

    def in_sql() -> Timing:
        """It reads local files, which spares it Hadoop's S3 connector and MinIO's share of the cores."""
        shutil.rmtree(output, ignore_errors=True)
        whole = timed("spark-submit", *MASTER, *OPTIONS, HERE / "spark_sql.py", inputs, output)
        verify(output)
        return Timing(whole.seconds)

    ours, theirs = zip(*[(on_spark(), in_sql()) for _ in range(bench.rounds)], strict=True)
    report("merge on Spark", min(ours), {"Spark SQL": min(theirs)})
    report("merge from MinIO in the embedded engine", embedded)

    killed: list[int] = []
    ended = threading.Event()
    threading.Thread(target=kill_an_executor, args=(killed, ended), daemon=True).start()
    troubled = on_spark()
    ended.set()
    assert killed, "no executor was killed"
    report("merge on Spark with an executor killed, to the same records and counts", troubled)
