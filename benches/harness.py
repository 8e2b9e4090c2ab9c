"""Runs and times whole processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(order=True)
class Timing:
    seconds: float
    mebibytes: int = 0
    printed: str = ""

    def __add__(self, later: "Timing") -> "Timing":
        return Timing(self.seconds + later.seconds, max(self.mebibytes, later.mebibytes), later.printed)

    def __str__(self) -> str:
        length = f"{self.seconds:.2f} s" if self.seconds >= 0.1 else f"{self.seconds * 1000:.1f} ms"
        return f"{length} ({self.mebibytes} MiB)" if self.mebibytes else length


def timed(*command: str | Path) -> Timing:
    """A child's peak memory starts at that of this process, which therefore has to stay small."""
    with tempfile.TemporaryFile("w+") as out:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=out, stderr=subprocess.STDOUT)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, 0
        out.seek(0)
        printed = out.read(1 << 16).strip()
    if status:
        sys.exit(f"{command} failed: {printed}")
    return Timing(seconds, usage.ru_maxrss >> 10, printed)


def python(module: str, call: str) -> Timing:
    """Calls a function of a module here in a process of its own, and leaves its imports out of the time."""
    code = f"""
import sys, time
sys.path.insert(0, {str(HERE)!r})
from pathlib import PosixPath
from {module} import *
started = time.perf_counter()
result = {call}
print(time.perf_counter() - started, result)"""
    os.sync()
    whole = timed(sys.executable, "-c", code)
    seconds, result = whole.printed.splitlines()[-1].split(" ", 1)
    return Timing(float(seconds), whole.mebibytes, result)


class Workspace:
    """An empty one, in place of whatever the folder held."""

    def __init__(self, binary: Path, folder: Path, *pipelines: Path) -> None:
        self.binary, self.folder = binary, folder
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for pipeline in pipelines:
            self("apply", pipeline)
        os.sync()

    def __call__(self, *arguments: str | Path) -> Timing:
        return timed(self.binary, "-w", self.folder, *arguments)

    def apply(self, definitions: str) -> None:
        (self.folder / "more.toml").write_text(definitions)
        self("apply", self.folder / "more.toml")

    def mebibytes(self) -> int:
        return (self.folder / ".braid/store.redb").stat().st_blocks >> 11


@dataclass
class Bench:
    binary: Path
    folder: Path
    rows: int
    seed: int
    rounds: int

    def inputs(self, rows: int | None = None) -> Path:
        """Also has the pipeline read them."""
        rows = rows or self.rows
        folder = self.folder / f"inputs-{rows}-{self.seed}"
        python("inputs", f"contacts({folder!r}, {rows}, {self.seed})")
        os.environ["BENCH_INPUTS"] = str(folder)
        return folder

    def workspace(self, *pipelines: str, name: str = "workspace") -> Workspace:
        return Workspace(self.binary, self.folder / name, *(HERE / f"{each}.toml" for each in pipelines))


def report(job: str, ours: Timing, others: dict[str, Timing] | None = None) -> None:
    """The ratio is to the fastest of the others."""
    line = f"{job}: {ours}" + "".join(f"; {name} {timing}" for name, timing in (others or {}).items())
    print(line + (f"; ratio {ours.seconds / min(others.values()).seconds:.2f}" if others else ""), flush=True)
