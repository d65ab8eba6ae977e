"""What tracking adds in instructions, which do not depend on noise, and in memory."""

import json
import os
import subprocess
import tempfile

from benchlib import HEAPWIRE, Command, build, measure, print_table, scratch
from workloadlib import OTHERS, STANDARD

MIB = 1 << 20
PAIRS = 200_000
WATCH = [HEAPWIRE, "run", "-q", "--no-save"]


def instructions_per_pair(prefix: Command, program: Command) -> float:
    """The difference between two lengths of run, which leaves out starting and ending."""
    totals = []
    for pairs in (PAIRS, 2 * PAIRS):
        with tempfile.NamedTemporaryFile("r") as counts:
            callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={counts.name}"]
            measure([*prefix, *callgrind, *program, pairs])
            totals += [int(line.split()[1]) for line in counts if line.startswith("summary:")]
    return (totals[1] - totals[0]) / PAIRS


def count_instructions() -> None:
    program = [build("bench/workloads/extremes.c"), "pairs"]
    plain = instructions_per_pair([], program)
    modes: dict[str, Command] = {"--sample": [*WATCH, "--sample"], "exact": WATCH}
    rows = [
        [name, f"{instructions_per_pair(prefix, program) - plain:.1f}"]
        for name, prefix in modes.items()
    ]
    print_table("Instructions added to a malloc and free, 4 frames deep", ["mode", "added"], rows)


def tree_size(command: Command) -> int:
    measure([HEAPWIRE, "run", "-q", "-o", "tree.pb.gz", "--", *command])
    dump = subprocess.check_output([HEAPWIRE, "dump", "tree.pb.gz", "--format", "json", "-o", "-"])
    return len(json.loads(dump)["nodes"])


def measure_memory() -> None:
    os.environ["PYTHONMALLOC"] = "malloc"
    rows = [memory_row(name, command()) for name, command in (STANDARD | OTHERS).items()]
    header = ["program", "plain", "frames in the tree", "extra in the host", "budget"]
    print_table("Peak resident memory in MiB", header, rows)


def peak_rss(prefix: Command, command: Command) -> int:
    measure([*prefix, "time", "--format=%M", "--output=rss", *command])
    with open("rss", encoding="ascii") as file:
        return int(file.read()) * 1024


def memory_row(name: str, command: Command) -> list[str]:
    plain, frames = peak_rss([], command), tree_size(command)
    extra = peak_rss([*WATCH, "--"], command) - plain
    budget = 8 * MIB + 0.3 * plain + 64 * frames
    return [name, f"{plain / MIB:.1f}", f"{frames:,}", f"{extra / MIB:.1f}", f"{budget / MIB:.1f}"]


if __name__ == "__main__":
    with scratch():
        count_instructions()
        measure_memory()
