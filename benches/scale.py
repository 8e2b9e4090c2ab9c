"""Ten times the rows, and look-ups in a small entity and a large one."""

from core import events, merge
from harness import Bench, Timing, report


def run(bench: Bench) -> None:
    timings: dict[str, list[Timing]] = {"merge": [], "export": [], "delta": [], "by id": [], "events": []}
    for rows in [bench.rows // 1000, bench.rows, bench.rows * 10]:
        bench.inputs(rows)
        braid = bench.workspace("contacts")
        timings["merge"].append(merge(braid))
        timings["export"].append(braid("query", "Contact", "--format", "csv", "-o", "/dev/null"))
        found = braid("query", "Contact", "--filter", "id > 'k'", "--limit", "1", "--format", "csv").printed
        by_id = ["query", "Contact", "--filter", f"id == '{found.splitlines()[1].split(',')[0]}'"]
        timings["by id"].append(min(braid(*by_id) for _ in range(20)))
        timings["delta"].append(braid("run", "Delta") + braid(*by_id))
        timings["events"].append(events(bench.workspace("contacts")))
    report("query by id", timings["by id"][1], {"with a thousandth of the records": timings["by id"][0]})
    for job, (_, usual, large) in timings.items():
        report(f"{job}, with ten times the rows", large, {"usually": usual})
