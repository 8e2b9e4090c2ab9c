#!/usr/bin/env python3
"""Times braid beside its peers, on made-up inputs. docs/speed.md describes the suites."""

import argparse
import importlib
from pathlib import Path

from harness import HERE, Bench

SUITES = ["core", "scale", "studio", "wide", "databases", "cluster"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["core"], metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--braid", type=Path, default=HERE.parent / "target/release/braid")
    parser.add_argument("--folder", type=Path, default=HERE.parent / "target/bench", help="for inputs and stores")
    parser.add_argument("--rows", type=int, default=2_000_000, help="in each file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, help="of which the best counts")
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    bench = Bench(given.braid.resolve(), given.folder.resolve(), given.rows, given.seed, given.rounds)
    for suite in given.suites:
        importlib.import_module(suite).run(bench)


if __name__ == "__main__":
    main()
