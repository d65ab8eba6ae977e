"""The report page and the HTTP paths, on a small profile and on one of 200,000 stacks."""

import importlib
import re
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from benchlib import HEAPWIRE, ROOT, build, measure, print_table, scratch, side_by_side

STACK_COUNTS = [200, 200_000]
ROUNDS = 5
PATHS = ["", "data.json", "debug/pprof/heap", "debug/pprof/allocs", "metrics"]

# Each script ends once the browser has shown the frame after the work.
AFTER_PAINT = """const done = () => arguments[0](performance.now() - start);
    requestAnimationFrame(() => setTimeout(done))"""
ACTIONS = {
    "Open": "const start = 0",
    "Bottom-up": "const start = performance.now(); document.getElementById('bottom-up').click()",
    "Measure": "const start = performance.now(); document.getElementById('figure-count').click()",
    "Search": """const start = performance.now(), box = document.getElementById('search');
        box.value = 'node__a'; box.dispatchEvent(new Event('input'))""",
}


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.1f} ms"


def median_time(action: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_writing(program: Path, count: int) -> list[str]:
    profile = f"{count}.pb.gz"
    measure([HEAPWIRE, "run", "-q", "-o", profile, program, count])
    measure([HEAPWIRE, "run", "-q", "-o", f"half-{profile}", program, count // 2])
    commands = {
        "report": [HEAPWIRE, "report", profile, "-o", f"{count}.html"],
        "diff": [HEAPWIRE, "diff", f"half-{profile}", profile, "-o", "diff.html"],
    }
    costs = side_by_side(commands, ROUNDS)
    size = Path(f"{count}.html").stat().st_size
    return [f"{count:,}", f"{size / 1e6:.2f} MB", *(milliseconds(c.wall) for c in costs.values())]


def time_drawing() -> list[list[str]]:
    sys.path.insert(0, str(ROOT / "tests/system"))
    rows = []
    with importlib.import_module("browsing").start_chromium() as driver:
        driver.set_window_size(1400, 1000)
        for count in STACK_COUNTS:
            times: dict[str, list[float]] = {name: [] for name in ACTIONS}
            for _ in range(ROUNDS):
                driver.get("about:blank")
                driver.get(Path(f"{count}.html").resolve().as_uri())
                for name, script in ACTIONS.items():
                    times[name].append(driver.execute_async_script(f"{script}; {AFTER_PAINT}"))
            rows.append([f"{count:,}", *(f"{statistics.median(t):.0f} ms" for t in times.values())])
    return rows


def time_serving(program: Path, count: int) -> list[str]:
    command = [str(HEAPWIRE), "run", "--no-save", "--http", "0", str(program), "wait", str(count)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as run:
        assert run.stdout and run.stderr
        url = re.findall(r"http://\S+/", run.stderr.readline())[0]
        run.stdout.readline()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        times = [median_time(lambda: opener.open(url + path).read()) for path in PATHS]
        run.communicate()
    return [f"{count:,}", *map(milliseconds, times)]


def main() -> None:
    with scratch():
        program = build("programs/web/many_stacks.c")
        rows = [time_writing(program, count) for count in STACK_COUNTS]
        print_table("Writing a page", ["Stacks", "Size", "report", "diff -o"], rows)
        print_table("In Chromium, until painted", ["Stacks", *ACTIONS], time_drawing())
        rows = [time_serving(program, count) for count in STACK_COUNTS]
        print_table("Over HTTP", ["Stacks", *(f"/{path}" for path in PATHS)], rows)


if __name__ == "__main__":
    main()
