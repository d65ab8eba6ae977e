"""The slower half of test_real_software.py. It runs only when it is named:

    python3 -m pytest tests/system/more_real_software.py
"""

import sys

import pytest

from harness import PROGRAMS
from launching import folded, named, only_line, processes, record_unchanged

with_and_without_sampling = pytest.mark.parametrize("mode", [(), ("--sample",)])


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
