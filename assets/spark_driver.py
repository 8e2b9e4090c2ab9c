"""Runs braid's two stages on Spark. It plans the splits and moves parcels, and knows nothing of pipelines.

braid starts it with a folder that holds the binary, the job and the list of inputs.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from pyspark import SparkConf, SparkContext, SparkFiles

SECRETS = "BRAID_SECRETS"
SPLIT_BYTES = 256 << 20
# Each task that shares a file has to find all of its rows, so more of them would gain little.
MOST_SHARES = 8
# What braid has to say is set between these, to be found again within Spark's stack traces.
SAID = "<braid>{}</braid>"


def plan(inputs: list[dict[str, Any]], slots: int) -> Iterator[dict[str, Any]]:
    """Small files are bundled, and large ones shared, so that each task has about one split."""
    split = min(SPLIT_BYTES, max(8 << 20, sum(each["file"]["size"] for each in inputs) // slots))
    for _, files in groupby(inputs, key=lambda each: each["collection"]):
        bundle: list[dict[str, Any]] = []
        size = 0
        for each in files:
            shares = min(MOST_SHARES, math.floor(each["file"]["size"] / split + 0.5))
            if shares > 1:
                yield from ({"inputs": [each], "share": [nth, shares]} for nth in range(shares))
                continue
            bundle.append(each)
            size += each["file"]["size"]
            if size >= split:
                yield {"inputs": bundle, "share": [0, 1]}
                bundle, size = [], 0
        if bundle:
            yield {"inputs": bundle, "share": [0, 1]}


@contextmanager
def stage(arguments: list[str], feed: Callable[[IO[bytes]], object]) -> Iterator[IO[bytes]]:
    """Starts a stage, feeds it, and gives its output."""
    unsuited = "this braid cannot run on an executor, which needs the same system and processor: "
    command = [SparkFiles.get("braid"), "stage", SparkFiles.get("job.json"), *arguments]
    with tempfile.TemporaryFile() as said:
        try:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said)
        except OSError as cause:
            raise RuntimeError(SAID.format(f"{unsuited}{cause.strerror}")) from None
        assert child.stdin and child.stdout
        try:
            with suppress(BrokenPipeError), child.stdin:
                feed(child.stdin)
            with suppress(pa.ArrowInvalid, OSError):
                yield child.stdout
                if child.wait() == 0:
                    return
            child.stdout.close()
            status, _ = child.wait(), said.seek(0)
            words = said.read(4096).decode(errors="replace").strip() or f"it ended with status {status}"
            is_own = words.startswith("error: ")
            is_killed = status == -9
            raise RuntimeError(SAID.format(words if is_own or is_killed else unsuited + words))
        finally:
            child.kill()


def transform(task: dict[str, Any]) -> Iterator[tuple[int, pa.RecordBatch]]:
    with stage(["transform"], lambda pipe: pipe.write(json.dumps(task).encode())) as output:
        for parcel in pa.ipc.open_stream(output):
            yield parcel["part"][0].as_py(), parcel


def fold(part: int, pairs: Iterable[tuple[int, pa.RecordBatch]]) -> Iterator[str]:
    def feed(pipe: IO[bytes]) -> None:
        parcels = (parcel for _, parcel in pairs)
        if (first := next(parcels, None)) is not None:
            writer = pa.ipc.new_stream(pipe, first.schema)
            for parcel in chain([first], parcels):
                writer.write_batch(parcel)
            writer.close()
        # Without this word the stage knows that its input was cut short.
        pipe.write(b"end")

    with stage(["fold", str(part)], feed) as output:
        result = output.read().decode()
    yield result


def watch(spark: SparkContext, folder: Path, tasks: int) -> None:
    """Says how many tasks are done, and cancels the job once braid has taken its `running` away."""
    tracker = spark.statusTracker()
    while (folder / "running").exists():
        jobs = [tracker.getJobInfo(job) for job in tracker.getActiveJobsIds()]
        stages = [tracker.getStageInfo(each) for job in jobs if job for each in job.stageIds]
        if stages:
            (folder / "progress").write_text(str(sum(each.numCompletedTasks for each in stages if each) / tasks))
        time.sleep(0.2)
    spark.stop()


def main(folder: Path, parts: int) -> None:
    conf = SparkConf().setExecutorEnv(SECRETS, os.environ[SECRETS])
    conf.setExecutorEnv("BRAID_THREADS", conf.get("spark.task.cpus", "1") or "1")
    # Spark hides a setting with `secret` in its name, unless the user has told it otherwise.
    if redacted := conf.get("spark.redaction.regex"):
        conf.set("spark.redaction.regex", f"{redacted}|{SECRETS}")
    # Parcels are compressed already.
    conf.setIfMissing("spark.shuffle.compress", "false")
    with SparkContext(conf=conf) as spark:
        spark.addFile(str(folder / "braid"))
        spark.addFile(str(folder / "job.json"))
        tasks = list(plan(json.loads((folder / "inputs.json").read_text()), spark.defaultParallelism))
        threading.Thread(target=watch, args=(spark, folder, len(tasks) + parts), daemon=True).start()
        parcels = spark.parallelize(tasks, max(len(tasks), 1)).flatMap(transform)
        results = parcels.partitionBy(parts, int).mapPartitionsWithIndex(fold).collect()
    (folder / "results.jsonl").write_text("".join(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
