"""The four jobs beside DuckDB and Polars, scripts beside bare rhai, import, and the size of the store."""

import shutil
from collections import defaultdict

from harness import HERE, Bench, Timing, Workspace, python, report, timed

PEERS = ["duckdb", "polars"]


def merge(braid: Workspace) -> Timing:
    return braid("run", "West", "East") + braid("query", "Contact", "--count")


def events(braid: Workspace) -> Timing:
    return braid("run", "Events") + braid("query", "Reading", "--count")


def run(bench: Bench) -> None:
    inputs, store = bench.inputs(), bench.folder / "peers"
    exported = bench.folder / "export.csv"
    all_rounds: dict[tuple[str, str], list[Timing]] = defaultdict(list)

    def beside_peers(job: str, ours: Timing) -> None:
        all_rounds[job, "braid"].append(ours)
        for peer in PEERS:
            all_rounds[job, peer].append(python("peers", f"with_{peer}({job!r}, {inputs!r}, {store!r})"))

    def verify(braid: Workspace, entity: str) -> None:
        check = bench.folder / "check.parquet"
        braid("query", entity, "-o", check)
        assert python("peers", f"differing({entity!r}, {check!r}, {store!r})").printed == "0", entity

    for nth in range(bench.rounds):
        shutil.rmtree(store, ignore_errors=True)
        store.mkdir()
        exported.unlink(missing_ok=True)
        braid = bench.workspace("contacts")
        beside_peers("merge", merge(braid))
        sizes = [
            braid.mebibytes(),
            *((store / name).stat().st_size >> 20 for name in ["peer.duckdb", "contacts.parquet"]),
        ]
        beside_peers("export", braid("query", "Contact", "-o", exported))
        key = (inputs / "delta.csv").read_text().splitlines()[1].split(",")[2].lower()
        beside_peers("delta", braid("run", "Delta") + braid("query", "Contact", "--filter", f"id == '{key}'"))
        readings = bench.workspace("contacts", name="events")
        beside_peers("events", events(readings))
        if nth == 0:
            verify(braid, "Contact")
            verify(readings, "Reading")
        all_rounds["script", "braid"].append(merge(bench.workspace("contacts", "scripts", name="other")))
        imported = bench.workspace(name="other")
        all_rounds["import", "braid"].append(imported("import", inputs / "west.csv", "--entity", "T", "--id", "email"))
        imported("dump", "-o", bench.folder / "imported.toml")
        again = Workspace(bench.binary, bench.folder / "other", bench.folder / "imported.toml")
        all_rounds["import", "run"].append(again("run", "--all"))

    best = {key: min(timings) for key, timings in all_rounds.items()}
    for job in ["merge", "events", "delta", "export"]:
        report(job, best[job, "braid"], {peer: best[job, peer] for peer in PEERS})
    loop = timed("cargo", "bench", "-q", "--manifest-path", HERE.parent / "Cargo.toml", "--bench", "rhai", "--", inputs)
    added = Timing(best["script", "braid"].seconds - best["merge", "braid"].seconds, best["script", "braid"].mebibytes)
    report("what scripts add to merge", added, {"a bare rhai loop": Timing(float(loop.printed.splitlines()[-1]))})
    report("import", best["import", "braid"], {"run": best["import", "run"]})
    braid("compact")
    given = sum((inputs / name).stat().st_size for name in ["west.csv", "east.csv"]) >> 20
    print(f"MiB: input {given}; store {sizes[0]}, compacted {braid.mebibytes()}; duckdb {sizes[1]}; polars {sizes[2]}")
