"""What tracking costs: tracking [--rounds N] [--tools A,B] [PROGRAM...]."""

import argparse
import os
import statistics

from benchlib import HEAPWIRE, Command, print_table, scratch, side_by_side
from workloadlib import OTHERS, STANDARD

TOOLS: dict[str, Command] = {
    "exact": [HEAPWIRE, "run", "-q", "--no-save", "--"],
    "saved": [HEAPWIRE, "run", "-q", "-o", "saved.pb.gz", "--"],
    "sampled": [HEAPWIRE, "run", "-q", "--no-save", "--sample", "--"],
    "heaptrack-raw": ["heaptrack", "--raw", "-o", "raw"],
    "heaptrack": ["heaptrack", "-o", "interpreted"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tools", default=",".join(TOOLS))
    parser.add_argument("programs", nargs="*", default=[*STANDARD, *OTHERS])
    options = parser.parse_args()
    tools = options.tools.split(",")
    # Otherwise Python serves small objects from its own pools, and hardly calls malloc.
    os.environ["PYTHONMALLOC"] = "malloc"

    rows = []
    standard_ratios = []
    for name in options.programs:
        command = (STANDARD | OTHERS)[name]()
        used = [tool for tool in tools if name in STANDARD or not tool.startswith("heaptrack")]
        commands = {"plain": command} | {tool: [*TOOLS[tool], *command] for tool in used}
        costs = side_by_side(commands, options.rounds)
        ratios = {tool: costs[tool].cpu / costs["plain"].cpu for tool in used}
        cells = [f"{ratios[tool]:.2f}x" if tool in ratios else "-" for tool in tools]
        rows.append([name, f"{costs['plain'].cpu:.2f} s", *cells])
        if name in STANDARD:
            standard_ratios.append(ratios.values())
        if name in STANDARD and len(standard_ratios) == len(STANDARD):
            means = map(statistics.geometric_mean, zip(*standard_ratios))
            rows.append(["geometric mean", "", *(f"{mean:.2f}x" for mean in means)])
    print_table("CPU time of all processes", ["program", "plain", *tools], rows)


if __name__ == "__main__":
    with scratch():
        main()
