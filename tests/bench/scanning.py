"""Leak scans beside LeakSanitizer's, and heap dumps beside HotSpot's, as the heap grows.

Arguments, if any, are the numbers of blocks. Our times are those of the whole command; the peers
are timed without starting any process.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchlib import HEAPWIRE, ROOT, build, measure, print_table, scratch

ROUNDS = 3
DUMP = Path("heap.hprof")


class Host:
    """A program that has built its heap, and answers each line with one."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout
        self.greeting = self.output.readline().strip()

    def time(self, line: object) -> float:
        start = time.perf_counter()
        print(line, file=self.input, flush=True)
        assert self.output.readline().strip() in ("0", "done")
        return time.perf_counter() - start


@contextlib.contextmanager
def hosting(*command: object) -> Iterator[Host]:
    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True) as process:
        yield Host(process)


def pause_of(pid: str) -> float:
    report = json.loads(subprocess.check_output([HEAPWIRE, "leaks", pid, "--json"]))
    assert report["leaked_objects"] == 0
    return float(report["pause_ns"]) / 1e9


def medians(jobs: dict[str, Callable[[], float]]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            times[name].append(job())
            DUMP.unlink(missing_ok=True)
    return {name: statistics.median(values) for name, values in times.items()}


def compare(plain: Path, sanitized: Path, shape: str, count: int) -> dict[str, float]:
    with (
        hosting(HEAPWIRE, "run", "-q", "--no-save", plain, shape, count) as ours,
        hosting(sanitized, shape, count) as sanitizer,
        hosting("java", "-Xmx2g", "Blocks", shape, count) as hotspot,
    ):
        pid = ours.greeting
        return medians({
            "leaks": lambda: measure([HEAPWIRE, "leaks", pid]).wall,
            "stopped": lambda: pause_of(pid),
            "LeakSanitizer": lambda: sanitizer.time("check"),
            "why": lambda: measure([HEAPWIRE, "why", pid]).wall,
            "dump": lambda: measure([HEAPWIRE, "dump", pid, "-o", DUMP]).wall,
            "HotSpot": lambda: hotspot.time(DUMP),
        })


def main() -> None:
    counts = [int(argument) for argument in sys.argv[1:]] or [100_000, 1_000_000, 10_000_000]
    rows = []
    with scratch():
        source = "bench/workloads/blocks.c"
        plain, sanitized = build(source), build(source, "-fsanitize=leak")
        measure(["javac", "-d", ".", ROOT / "tests/bench/workloads/Blocks.java"])
        for shape in ("tree", "list", "shuffled"):
            for count in counts:
                times = compare(plain, sanitized, shape, count)
                rows.append([f"{shape} of {count:,}", *(f"{t * 1e3:.0f}" for t in times.values())])
    print_table("Scanning a heap (ms)", ["heap", *times], rows)


if __name__ == "__main__":
    main()
