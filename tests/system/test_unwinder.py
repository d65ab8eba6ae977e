"""Every stack that the tracker records is the one that libunwind finds."""

import pytest

from harness import ROOT, program

WORKLOADS = ROOT / "tests/bench/workloads"
COMMANDS = {
    "sqlite3": ["sqlite3", ":memory:", "select max(hex(value)) from generate_series(1, 9000)"],
    "python3": ["python3", "-c", "import json, asyncio, decimal; json.dumps(list(range(999)))"],
    "perl": ["perl", "-MPOSIX", "-MData::Dumper", "-e", "Dumper([map { {$_, [1]} } 1 .. 500])"],
    "g++": ["g++", "-fsyntax-only", WORKLOADS / "containers.cc"],
    "lua": ["lua5.4", "-e", "function f(n) return n > 0 and ('x'):gsub('.', function() "
            "return f(n - 1) end) end for _ = 1, 20 do f(60) end"],
}


@pytest.fixture
def compare(box):
    sources = sorted((ROOT / "src/tracker").glob("*.c"))
    flags = ["-shared", "-fPIC", f"-I{ROOT}", f"-I{ROOT}/src", *sources, "-l:libunwind.so.8"]
    # libunwind defines the C++ unwinder's functions too, which must stay libgcc's.
    oracle = program("tracker/oracle.c", "-Wl,--no-as-needed", "-lgcc_s", *flags)

    def run(*command):
        box.call(*command, env={"LD_PRELOAD": str(oracle), "PYTHONMALLOC": "malloc"})
        return sum(map(int, (box.folder / "compared").read_text().split()))

    return run


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_real_programs(compare, command):
    assert compare(*command) > 1000


@pytest.mark.parametrize("flags", [["-O2"], ["-O0"], ["-fno-omit-frame-pointer"], ["-no-pie"]])
@pytest.mark.parametrize(
    "scenario, least", [("odd_frames", 190), ("deep", 15000), ("wandering", 20000)]
)
def test_alloca_realignment_and_recursion(compare, flags, scenario, least):
    assert compare(program("tracker/stacks.c", *flags), scenario) > least


def test_threads(compare):
    assert compare(program("tracker/concurrency.c"), "hand_over") >= 800000
