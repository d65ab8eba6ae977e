"""The slower half of test_real_software.py. It runs only when it is named:

    python3 -m pytest tests/system/more_real_software.py
"""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import BUILD, HEAPWIRE, PATIENCE, PROGRAMS, eventually
from launching import folded, named, only_line, processes, record_unchanged

NOBODY = 65534
with_and_without_sampling = pytest.mark.parametrize("mode", [(), ("--sample",)])


@with_and_without_sampling
def test_postgresql_under_pgbench(box, mode):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    (box.folder / ".libs").mkdir()
    shutil.copy(BUILD / ".libs/libheapwire-preload.so", box.folder / ".libs")
    heapwire = shutil.copy(HEAPWIRE, box.folder)
    user = {}
    if os.geteuid() == 0:  # which PostgreSQL refuses to run as
        os.chown(box.folder, NOBODY, NOBODY)
        user = {"user": NOBODY, "group": NOBODY}
    box.call(heapwire, "run", "-q", "--no-save", *mode, tools / "initdb", "-N", "data", **user)
    launcher = box.start(heapwire, "run", "-q", "-o", "p.gz", *mode, tools / "postgres", "-D",
                         "data", "-F", "-k", box.folder, "-h", "", **user)
    server = ["-h", box.folder]
    eventually(lambda: not box.call(tools / "pg_isready", *server, status=None, **user).returncode)
    box.call(tools / "pgbench", *server, "-i", "postgres", **user)
    report = box.call(tools / "pgbench", *server, "-c", 4, "-t", 200, "postgres", **user).stdout
    assert "processed: 800/800" in report
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(PATIENCE) == 0
    images = processes(box, "p.gz")
    assert len(images) > 10 and not any(image.get("problem") for image in images)
    assert "PostgresMain" in folded(box, "p.gz", "total")


@with_and_without_sampling
@pytest.mark.parametrize("suite", [
    "test_json", "test_posix", "test_fork1", "test_thread", "test_mmap", "test_ctypes",
    "test_popen", "test_pty", "test_resource", "test_os",
])
def test_part_of_pythons_test_suite(box, mode, suite):
    result = box.record(sys.executable, "-m", "test", suite, run=mode)
    assert "SUCCESS" in result.stdout
    assert box.json("info", result.profile)["allocations"] > 1000


@with_and_without_sampling
def test_a_jvm(box, mode):
    result = record_unchanged(box, "java", PROGRAMS / "run/Buffers.java", run=mode)
    assert box.json("info", result.profile)["peak_bytes"] > 50_000_000
    assert "Unsafe_AllocateMemory" in folded(box, result.profile)
    assert named(processes(box, result.profile), "echo")


def test_a_go_program_that_calls_c(box):
    box.call("go", "build", "-o", "buffers", PROGRAMS / "run/buffers.go")
    result = record_unchanged(box, "./buffers")
    assert "make_buffer 5000000\n" in folded(box, result.profile, "live")
    assert named(processes(box, result.profile), "echo")


def test_a_pure_go_program_runs_and_gets_one_line(box):
    (box.folder / "pure.go").write_text('package main\nimport "fmt"\nfunc main() { fmt.Print(1) }')
    box.call("go", "build", "pure.go")
    result = box.record("./pure")
    assert result.stdout == "1" and "statically linked" in only_line(result.stderr)
