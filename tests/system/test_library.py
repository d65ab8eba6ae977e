"""The calls of libheapwire, and the library as it is installed."""

import re

import pytest

from embedding import LIBRARY, both_ways, embedder, finish, functions, start_until_ready
from harness import BUILD, PROGRAMS, ROOT

PAGE = 4096


def check(box, launcher, scenario):
    result = box.call(*launcher, embedder("calls.c"), scenario)
    assert result.stdout + result.stderr == ""


@both_ways
@pytest.mark.parametrize("scenario", [
    "exact_figures", "types_and_frames", "bad_arguments", "null_handles", "moves",
    "garbage_lists", "switching", "own_sampler", "threads", "closed_streams",
    "last_thread_leaves",
])
def test_calls(box, launcher, scenario):
    check(box, launcher, scenario)


def test_a_server_short_of_descriptors_fails_quietly_and_leaks_none(box):
    check(box, [], "few_descriptors")


@both_ways
def test_bad_frees_and_ranges_are_counted(box, launcher):
    check(box, launcher, "bad_blocks")
    losses = box.json("info", "saved.pb.gz", "--heap", "pool")["losses"]
    assert {kind: count for kind, count in losses.items() if count} == {
        "unknown_frees": 2, "missed_frees": 1, "bad_ranges": 2}


@both_ways
def test_collectors_report_pauses_and_the_pages_that_were_touched(box, launcher):
    check(box, launcher, "resident_sizes")
    measured, concurrent = box.json("info", "saved.pb.gz")["collectors"]
    resident, pauses = measured["resident_bytes"], concurrent["pause_ns"]
    assert [resident[key] / PAGE for key in ("minimum", "mean", "maximum")] == [100, 300, 600]
    assert [(row["from"] / PAGE, row["count"]) for row in resident["histogram"]] == [
        (64, 1), (128, 1), (512, 1)]
    assert [pauses[key] / 1e6 for key in ("minimum", "mean", "maximum")] == [1, 4, 9]
    assert (measured["pause_ns"]["count"], concurrent["resident_bytes"]["count"]) == (3, 0)


def test_collectors_show_in_the_summary_of_a_run_and_in_info(box):
    summary = box.heapwire("run", "-o", "run.pb.gz", embedder("calls.c"), "resident_sizes").stderr
    for text in summary, box.heapwire("info", "run.pb.gz").stdout:
        assert "measured" in text and "concurrent" in text and "400" in text


@both_ways
def test_a_forked_child_keeps_its_handles_and_starts_empty(box, launcher):
    check(box, launcher, "forking")
    expected = ("saved.pb.gz", False, 1000, 1), ("child.pb.gz", True, 24, 2)
    for profile, forked, live, pause in expected:
        info = box.json("info", profile, "--heap", "pool")
        assert (info["forked"], info["live_bytes"]) == (forked, live)
        assert info["collectors"][0]["pause_ns"]["sum"] == pause
        assert not any(info["losses"].values())
        assert "forking" in functions(box.json("top", profile, "--heap", "pool")["sites"][0])


def test_it_exports_what_the_header_declares_under_a_version(box):
    header = (ROOT / "src/api/heapwire.h").read_text()
    declared = re.findall(r"^(?!static|typedef)\w[\w ]* \*?(heapwire_\w+)\(", header, re.MULTILINE)
    exported = box.call("nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY)
    assert set(exported.stdout.split()) == {"HEAPWIRE_1", *(f"{n}@@HEAPWIRE_1" for n in declared)}


def test_it_brings_no_symbol_reader_and_no_way_to_print_or_exit(box):
    assert not re.search("libdw|libelf|jansson|stdc", box.call("ldd", LIBRARY).stdout)
    imported = box.call("nm", "--dynamic", "--undefined-only", "--format=just-symbols", LIBRARY)
    names = {symbol.split("@")[0] for symbol in imported.stdout.split()}
    assert "malloc" in names
    assert not names & {"stdout", "stderr", "printf", "puts", "perror", "exit", "abort", "signal"}
    assert "NODELETE" in box.call("readelf", "--dynamic", LIBRARY).stdout


def test_c_and_cpp_programs_build_against_an_installed_copy(box):
    stage = box.folder / "stage"
    box.call("make", "-C", BUILD, f"DESTDIR={stage}", "install-libLTLIBRARIES",
             "install-includeHEADERS", "install-pkgconfigDATA")
    (description,) = stage.rglob("heapwire.pc")
    search = {"PKG_CONFIG_PATH": str(description.parent), "PKG_CONFIG_SYSROOT_DIR": str(stage)}
    flags = box.call("pkg-config", "--cflags", "--libs", "heapwire", env=search).stdout.split()
    for compiler in ["gcc", "-std=c99"], ["g++", "-xc++", "-std=c++11", "-Wold-style-cast"]:
        box.call(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", PROGRAMS / "embed/core.c",
                 "-o", "core", *flags)
        core = start_until_ready(box, "./core", env={"LD_LIBRARY_PATH": description.parents[1]})
        info = box.json("info", "core")
        assert (info["allocations"], info["live_bytes"], info["peak_bytes"]) == (2, 70, 100)
        finish(core)
