"""The studio on a pseudo-terminal: its first frame, its first page, keys during a run, and idling."""

import os
import pty
import select
import subprocess
import termios
import time
from pathlib import Path

from harness import Bench, Timing, Workspace, report


class Studio:
    def __init__(self, workspace: Workspace) -> None:
        self.terminal, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 160))
        started = time.perf_counter()
        command: list[str | Path] = [workspace.binary, "-w", workspace.folder]
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)
        self.wait_for(b"Inputs")
        self.opening = Timing(time.perf_counter() - started)

    def wait_for(self, text: bytes) -> None:
        shown = b""
        while text not in shown:
            assert select.select([self.terminal], [], [], 60)[0], f"{text!r} never showed after {shown[-2000:]!r}"
            shown += os.read(self.terminal, 1 << 16)

    def settle(self, seconds: float) -> None:
        until = time.perf_counter() + seconds
        while select.select([self.terminal], [], [], max(until - time.perf_counter(), 0))[0]:
            os.read(self.terminal, 1 << 16)

    def press(self, keys: str, shown: bytes) -> Timing:
        """From the keys until the screen has changed to show something."""
        started = time.perf_counter()
        os.write(self.terminal, keys.encode())
        self.wait_for(shown)
        return Timing(time.perf_counter() - started)

    def find(self, node: str) -> None:
        os.write(self.terminal, f"/{node}\r".encode())
        self.settle(1)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


def idle_ticks(process: "subprocess.Popen[bytes]") -> int:
    def ticks() -> int:
        return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))

    before = ticks()
    time.sleep(10)
    return ticks() - before


def first_page(braid: Workspace) -> tuple[Timing, Timing]:
    studio = Studio(braid)
    studio.find("Contact")
    page = studio.press("v", b"-555-")
    studio.close()
    return page, studio.opening


def run(bench: Bench) -> None:
    pages = []
    for rows in [bench.rows // 1000, bench.rows]:
        bench.inputs(rows)
        braid = bench.workspace("contacts")
        braid("run", "West", "East")
        rounds = [first_page(braid) for _ in range(bench.rounds)]
        pages.append(min(page for page, _ in rounds))
    report("first frame", min(opening for _, opening in rounds))
    report("first page of View Data", pages[1], {"with a thousandth of the records": pages[0]})

    studio, server = (
        Studio(braid),
        subprocess.Popen([braid.binary, "-w", braid.folder, "serve"], stderr=subprocess.DEVNULL),
    )
    studio.settle(2)
    print(f"clock ticks in 10 idle seconds: studio {idle_ticks(studio.process)}, serve {idle_ticks(server)}")
    server.kill()
    server.wait()
    studio.close()

    bench.inputs(bench.rows * 10)
    braid = bench.workspace("contacts")
    studio, keys = Studio(braid), []
    studio.find("West")
    studio.press("r", b"Execute ]")
    studio.settle(0.3)
    studio.press("\r", b"Started")
    for _ in range(100):
        keys += [studio.press("?", b"commands"), studio.press("\x03", b"quit")]
        studio.settle(0.01)
    assert '"running"' in braid("runs", "--json").printed, "the run ended before the keys did"
    studio.close()
    keys.sort()
    report(
        "key to frame during a run, 99th percentile", keys[len(keys) * 99 // 100 - 1], {"median": keys[len(keys) // 2]}
    )
