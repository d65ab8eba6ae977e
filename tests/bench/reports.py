"""Times `top` beside heaptrack_print and pprof on the same runs, then every report and export."""

import json
import subprocess
from pathlib import Path

from benchlib import HEAPWIRE, Command, build, measure, print_table, scratch, side_by_side

LARGE = 200_000
QUERY = "create table t as select randomblob(99) b from generate_series(1, 20000) order by b"


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def compare_top(name: str, program: Command) -> list[str]:
    profile = f"{name}.pb.gz"
    measure([HEAPWIRE, "run", "-q", "-o", profile, "--", *program])
    measure(["heaptrack", "-o", f"{name}-heaptrack", *program])
    (trace,) = Path().glob(f"{name}-heaptrack.*")
    # The peers do no more than we do: one ranking of 20 rows, and no go command in front of pprof.
    peaks_only = ["--print-allocators=0", "--print-temporary=0", "--peak-limit=20"]
    pprof = Path(output_of("go", "env", "GOTOOLDIR")) / "pprof"
    costs = side_by_side(
        {
            "heapwire": [HEAPWIRE, "top", profile],
            "heaptrack": ["heaptrack_print", *peaks_only, trace],
            "pprof": [pprof, "-top", "-nodecount=20", profile],
        },
        rounds=3,
    )
    ours = costs.pop("heapwire").wall
    stacks = json.loads(output_of(HEAPWIRE, "top", profile, "-s", "--by=count", "-n1", "--json"))
    return [
        f"{name} ({stacks['omitted'] + 1:,} stacks)",
        f"{ours * 1000:.1f} ms",
        *(f"{cost.wall * 1000:.0f} ms ({cost.wall / ours:.1f}x)" for cost in costs.values()),
    ]


def time_reports(targets: list[str]) -> list[list[str]]:
    reports = [
        "info {}",
        "top {}",
        "top {} --stacks",
        "top {} --tree",
        "top {} --filter step_0012",
        "diff large.pb.gz {}",
        *(f"dump {{}} -o out.{ending}" for ending in ("pb.gz", "folded", "json", "heapprofd")),
    ]
    rows = []
    for report in reports:
        commands = {target: [HEAPWIRE, *report.format(target).split()] for target in targets}
        costs = side_by_side(commands, rounds=3).values()
        rows.append([report.format("TARGET"), *(f"{cost.wall * 1000:.1f} ms" for cost in costs)])
    return rows


def main() -> None:
    with scratch():
        stacks = build("bench/workloads/stacks.c")
        rows = [
            compare_top("small", ["sqlite3", ":memory:", QUERY]),
            compare_top("large", [stacks, LARGE]),
        ]
        header = ["Profile", "heapwire top", "heaptrack_print", "pprof -top"]
        print_table("The biggest sites of a saved run (elapsed time)", header, rows)

        stay = [str(HEAPWIRE), "run", "-q", "--no-save", str(stacks), str(LARGE), "stay"]
        with subprocess.Popen(stay, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
            assert running.stdout and running.stdout.readline()
            rows = time_reports(["small.pb.gz", "large.pb.gz", "stacks"])
        header = ["Command", "Small file", "Large file", "Large, running"]
        print_table("Reports and exports (elapsed time)", header, rows)


if __name__ == "__main__":
    main()
