"""The cost of each call of libheapwire, and of roots given in batches against one at a time."""

import statistics
import subprocess
from pathlib import Path

from benchlib import BUILD, HEAPWIRE, ROOT, build, measure, print_table, scratch

MODES = ("off", "sampled", "exact")
ROUNDS = 5
ROOTS_IN_FRAME = 32


def call_costs(program: Path) -> None:
    costs: dict[str, dict[str, list[float]]] = {}
    for _ in range(ROUNDS):
        for mode in MODES:
            for line in subprocess.check_output([program, mode], text=True).splitlines():
                call, nanoseconds = line.split("\t")
                costs.setdefault(call, {}).setdefault(mode, []).append(float(nanoseconds))
    rows = [
        [call, *(f"{statistics.median(by_mode[mode]):,.1f}" for mode in MODES)]
        for call, by_mode in costs.items()
    ]
    print_table("libheapwire: nanoseconds of CPU time", ["heapwire_...", *MODES], rows)


def visit_cost(program: Path, way: str) -> float:
    """The runtime's own CPU time for each root, while a client scans its heap."""
    with subprocess.Popen(
        [program, "visit", way], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as runtime:
        assert runtime.stdout and runtime.stdout.readline() == "ready\n"
        for _ in range(ROUNDS):
            measure([HEAPWIRE, "leaks", runtime.pid])
        lines = runtime.communicate("")[0].splitlines()
    return statistics.median(float(line.split("\t")[1]) for line in lines) / ROOTS_IN_FRAME


def visit_costs(program: Path) -> None:
    single, batched = visit_cost(program, "single"), visit_cost(program, "batched")
    print_table(
        f"Visiting 4 million roots, {ROOTS_IN_FRAME} to a batch: nanoseconds for each",
        ["single", "batched", "batches save"],
        [[f"{single:.2f}", f"{batched:.2f}", f"{1 - batched / single:.0%}"]],
    )


def main() -> None:
    library = BUILD / ".libs/libheapwire.so"
    with scratch():
        flags = [f"-I{ROOT}/src/api", library, f"-Wl,-rpath,{library.parent}"]
        program = build("programs/embed/costs.c", *flags)
        call_costs(program)
        visit_costs(program)


if __name__ == "__main__":
    main()
