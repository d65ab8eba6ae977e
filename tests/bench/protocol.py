"""HPIF's round trip against a bare loopback echo, and building REAL against ddmlib's parsing it."""

import contextlib
import os
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchlib import HEAPWIRE, ROOT, Command, build, print_table, scratch

DDMLIB = "/usr/share/java/com.android.tools.ddms.ddmlib.jar:/usr/share/java/guava.jar"
REAL = struct.pack(">IIBH4sI", 19, 1, 0, 0xC701, b"REAL", 0)
ROUNDS = 15
PYTHON_WORK = (
    "import ast, inspect, argparse, sys; ast.dump(ast.parse(inspect.getsource(argparse)));"
    "print(flush=True); sys.stdin.read()"
)


@contextlib.contextmanager
def served(command: Command, orders: str, answers: int, prefix: Command = ()) -> Iterator[int]:
    """Runs a program until it has printed some lines and is idle, and yields its port."""
    run = [*prefix, HEAPWIRE, "run", "-q", "--no-save", "--recent", "--listen", 0, "--", *command]
    pipe = subprocess.PIPE
    env = os.environ | {"PYTHONMALLOC": "malloc"}
    with subprocess.Popen(
        list(map(str, run)), stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=env
    ) as launcher:
        assert launcher.stdin and launcher.stdout and launcher.stderr
        port = int(launcher.stderr.readline().rsplit(":", 1)[1])
        print(orders, file=launcher.stdin, flush=True)
        for _ in range(answers):
            launcher.stdout.readline()
        yield port


def output_of(*command: object) -> list[int]:
    return [int(word) for word in subprocess.check_output(list(map(str, command))).split()]


def round_trips(puppet: Path) -> None:
    timer = build("bench/workloads/round_trip.c")
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    rows = []
    for threads, pinned in [(1, False), (1, True), (100, False), (1000, False)]:
        prefix = one_core if pinned else []
        orders = "hold 100000 100" + "\nthread" * (threads - 1)
        with served([puppet], orders, threads + 1, prefix) as port:
            echo, hpif = output_of(*prefix, timer, port)
        times = [f"{echo / 1000:.1f} us", f"{hpif / 1000:.1f} us", f"{hpif / echo:.2f}x"]
        rows.append([str(threads), "one" if prefix else "any", *times])
    print_table("HPIF round trip", ["Threads", "Cores", "Echo", "HPIF", "Ratio"], rows)


def fetch_real(port: int) -> tuple[bytes, list[float]]:
    """Returns the payload, and the seconds until its first byte, for each of several requests."""
    times = []
    with socket.create_connection(("127.0.0.1", port)) as connection:
        stream = connection.makefile("rb")
        connection.sendall(b"JDWP-Handshake")
        stream.read(14)
        for _ in range(ROUNDS):
            start = time.perf_counter()
            connection.sendall(REAL)
            header = stream.read(19)
            times.append(time.perf_counter() - start)
            payload = stream.read(int.from_bytes(header[15:]))
    assert int.from_bytes(payload[3:5]) == 65535, "the list is not full"
    return payload, times


def full_lists(puppet: Path) -> None:
    programs: dict[str, tuple[Command, str, int]] = {
        "4 frames": ([puppet], "churn 65535 0", 2),
        "100 frames": ([puppet], "churn 65535 96", 2),
        "Python": (["python3", "-c", PYTHON_WORK], "", 1),
    }
    rows = []
    for name, program in programs.items():
        with served(*program) as port:
            payload, times = fetch_real(port)
        Path("real").write_bytes(payload)
        parser = ROOT / "tests/programs/server/ParseRecent.java"
        parsed = output_of("java", "-cp", DDMLIB, parser, "time", "real")[0] / 1e9
        figures = [f"{seconds * 1000:.1f} ms" for seconds in (times[0], min(times), parsed)]
        size = f"{len(payload) / 2**20:.1f} MiB"
        rows.append([name, size, *figures, f"{min(times) / parsed:.2f}x"])
    print_table(
        f"A full REAL (the fastest of {ROUNDS}; the first build also reads debug information)",
        ["Program", "Size", "First build", "Build", "ddmlib's parse", "Ratio"],
        rows,
    )


def main() -> None:
    with scratch():
        puppet = build("programs/server/puppet.c")
        round_trips(puppet)
        full_lists(puppet)


if __name__ == "__main__":
    main()
