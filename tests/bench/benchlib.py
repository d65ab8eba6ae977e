"""Times commands side by side. Figures from different runs are not comparable; ratios are."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEAPWIRE_BUILD", ROOT / "build/default")).resolve()
HEAPWIRE = BUILD / "heapwire"

Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, user and system, of the command and all that it waited for
    peak_rss: int  # bytes, of the largest process


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Moves into an empty folder, which is also HOME and holds the sockets."""
    with tempfile.TemporaryDirectory(prefix="heapwire-") as folder, contextlib.chdir(folder):
        os.environ.update(HOME=folder, HEAPWIRE_DIR=f"{folder}/sockets")
        os.environ.pop("DEBUGINFOD_URLS", None)
        yield Path(folder)


def build(source: str, *flags: object) -> Path:
    """Compiles a C, C++ or Rust file, named from tests/, into the current folder."""
    path = ROOT / "tests" / source
    native = ["-O2", "-g", "-fno-builtin", "-D_GNU_SOURCE", "-pthread"]
    compiler = {".c": ["gcc", *native], ".cc": ["g++", *native], ".rs": ["rustc", "-g", "-O"]}
    output = Path(tempfile.mkdtemp(dir=".")).resolve() / path.stem
    subprocess.run([*compiler[path.suffix], path, "-o", output, *map(str, flags)], check=True)
    return output


def measure(command: Command, status: int = 0) -> Cost:
    """Runs a command with no input or output, and checks its exit status."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, ending, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            errors.seek(0)
            raise SystemExit(f"{command} ended with {process.returncode}: {errors.read()!r}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def side_by_side(commands: Mapping[str, Command], rounds: int = 5) -> dict[str, Cost]:
    """Runs the commands in turn, so that all meet the same noise, and takes each one's median."""
    runs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(measure(command))
    return {
        name: Cost(
            statistics.median(cost.wall for cost in costs),
            statistics.median(cost.cpu for cost in costs),
            max(cost.peak_rss for cost in costs),
        )
        for name, costs in runs.items()
    }


def instructions(command: Command) -> int:
    """Counts a command's instructions with callgrind."""
    with tempfile.NamedTemporaryFile("r") as counts:
        measure(["valgrind", "--tool=callgrind", f"--callgrind-out-file={counts.name}", *command])
        return next(int(line.split()[1]) for line in counts if line.startswith("summary:"))


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a Markdown table."""
    widths = [max(len(row[column]) for row in (header, *rows)) for column in range(len(header))]
    print(f"\n{title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
