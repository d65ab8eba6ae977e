"""Jobs of other shapes: a real parallel build, a large C++ binary, a server that is polled."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

from benchlib import BUILD, HEAPWIRE, ROOT, Command, print_table, scratch, side_by_side

WATCH = [HEAPWIRE, "run", "-q", "--no-save"]
UNITS, TYPES_PER_UNIT = 8, 60
POLL_SECONDS = 0.1


def compare(job: str, command: Command, rounds: int, with_heaptrack: bool) -> list[str]:
    commands: dict[str, Command] = {
        "plain": command,
        "exact": [*WATCH, *command],
        "saved": [HEAPWIRE, "run", "-o", "saved.pb.gz", *command],
        "sampled": [*WATCH, "--sample", *command],
    }
    if with_heaptrack:
        commands["heaptrack"] = ["heaptrack", "-o", "trace", *command]
    plain, *others = (cost.cpu for cost in side_by_side(commands, rounds).values())
    cells = [job, f"{plain:.2f} s", *(f"{cpu / plain:.2f}x" for cpu in others)]
    return cells if with_heaptrack else [*cells, "-"]


def real_build() -> list[str]:
    objects = [f"{source.stem}.o" for source in (ROOT / "src/profile").glob("*.c")]
    flags = f"-O2 -g -D_GNU_SOURCE -include {BUILD}/config.h -I{ROOT} -I{ROOT}/src"
    Path("Makefile").write_text(
        f"VPATH = {ROOT}/src/profile\nCFLAGS = {flags}\nall: {' '.join(objects)}\n"
    )
    return compare(f"make -j4, {len(objects)} of heapwire's files", ["make", "-sBj4"], 3, False)


def write_unit(unit: int) -> str:
    """Source in which each of many types has containers, and so stacks, of its own."""
    calls = "".join(f"use<{unit * TYPES_PER_UNIT + kind}>();" for kind in range(TYPES_PER_UNIT))
    Path(f"unit{unit}.cc").write_text(
        "#include <map>\n#include <string>\n#include <vector>\n"
        "template <int N> struct Item { std::string text; };\n"
        "template <int N> void use() {\n"
        "  std::map<int, std::vector<Item<N>>> groups;\n"
        "  for (int i = 0; i < 5000; i++) groups[i % 300].push_back({std::string(40, 'x')});\n"
        f"}}\nvoid unit{unit}() {{ {calls} }}\n"
    )
    return f"unit{unit}"


def large_binary() -> list[str]:
    units = [write_unit(unit) for unit in range(UNITS)]
    body = "".join(f"void {unit}(); {unit}();" for unit in units)
    Path("large.cc").write_text(f"int main() {{ {body} }}\n")
    objects = " ".join(f"{unit}.o" for unit in units)
    Path("Makefile").write_text(f"CXXFLAGS = -O1 -g\nlarge: large.cc {objects}\n")
    subprocess.run(["make", f"-sj{os.cpu_count()}"], check=True)
    size = Path("large").stat().st_size / 1e6
    return compare(f"C++, {size:.0f} MB with debug information", ["./large"], 3, True)


def serve_load(prefix: Command, polled: bool) -> float:
    """The CPU seconds that Redis and its launcher spend on a fixed load."""
    socket = Path("redis.sock").resolve()
    redis = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""]
    server = subprocess.Popen(list(map(str, [*prefix, *redis])), stdout=subprocess.DEVNULL)
    while not socket.exists():
        time.sleep(0.01)
    done = threading.Event()

    def poll() -> None:
        while polled and not done.wait(POLL_SECONDS):
            report = subprocess.check_output([HEAPWIRE, "top", str(server.pid), "--json"])
            assert json.loads(report)["sites"]

    poller = threading.Thread(target=poll)
    poller.start()
    load = "-q -P 32 -n 500000 -r 100000 -t set,get,lpush,lpop,sadd,hset".split()
    subprocess.run(["redis-benchmark", "-s", socket, *load], check=True, stdout=subprocess.DEVNULL)
    done.set()
    poller.join()
    server.terminate()
    _, _, usage = os.wait4(server.pid, 0)
    return float(usage.ru_utime + usage.ru_stime)


def polled_server() -> None:
    cases: dict[str, tuple[Command, bool]] = {
        "plain": ([], False),
        "exact": (WATCH, False),
        "exact, polled": (WATCH, True),
        "sampled": ([*WATCH, "--sample"], False),
        "sampled, polled": ([*WATCH, "--sample"], True),
    }
    rounds = [[serve_load(*case) for case in cases.values()] for _ in range(3)]
    plain, *others = (sorted(costs)[1] for costs in zip(*rounds))
    row = [f"{plain:.2f} s", *(f"{cpu / plain:.2f}x" for cpu in others)]
    print_table("Redis under load; polled means `top` ten times a second", list(cases), [row])


if __name__ == "__main__":
    with scratch():
        header = ["job", "plain", "exact", "saved", "sampled", "heaptrack"]
        print_table("CPU time of all processes", header, [real_build(), large_binary()])
        polled_server()
