"""The DDMS views, each as one `heapwire chunk` call, on a small process and a large one."""

import json
import subprocess
from pathlib import Path

from benchlib import HEAPWIRE, Command, build, print_table, scratch, side_by_side

SIZES = {"1 thread, 1,000 blocks": (0, 1000), "1,000 threads, 5 million blocks": (999, 5_000_000)}


def time_views(host: Path, threads: int, blocks: int) -> dict[str, float]:
    command = [str(HEAPWIRE), "run", "-q", "--no-save", str(host)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as launcher:
        assert launcher.stdin and launcher.stdout
        for order in [b"worker parked"] * threads + [b"blocks %d 40" % blocks]:
            launcher.stdin.write(order + b"\n")
            launcher.stdin.flush()
            launcher.stdout.readline()
        pid = json.loads(subprocess.check_output([HEAPWIRE, "ps", "--json"]))[0]["pid"]
        Path("map").write_text("HPSG 0100\nHPGC\nwait HPEN\n")
        views: dict[str, Command] = {
            "connecting alone (MPRQ)": [HEAPWIRE, "chunk", pid, "MPRQ"],
            "thread states (THST)": [HEAPWIRE, "chunk", pid, "THST"],
            "one stack (STKL)": [HEAPWIRE, "chunk", pid, "STKL", "00000001"],
            "all stacks (`threads`)": [HEAPWIRE, "threads", pid],
            "heap map (HPSG)": ["sh", "-c", f"exec {HEAPWIRE} chunk {pid} - < map"],
            "native heap (NHGT)": [HEAPWIRE, "chunk", pid, "NHGT"],
        }
        return {name: cost.wall for name, cost in side_by_side(views).items()}


def main() -> None:
    with scratch():
        host = build("programs/ddms/views.c")
        columns = [time_views(host, *size) for size in SIZES.values()]
    rows = [[name, *(f"{times[name] * 1000:.1f} ms" for times in columns)] for name in columns[0]]
    print_table("DDMS views, wall time", ["View", *SIZES], rows)


if __name__ == "__main__":
    main()
