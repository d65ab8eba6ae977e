"""Frames get the names and lines of the very build that ran, or none."""

import itertools
import os
import re
import shutil

import pytest

from android import line_of
from harness import HEAPWIRE, PATIENCE, PROGRAMS, eventually, program

SOURCE = "symbols/inlined.c"
CHAIN = ["innermost", "middle", "outermost", "allocate", "entry"]
WITH_LINES = [(function, line_of(SOURCE, function)) for function in CHAIN]
SYMBOLS_ONLY = [("allocate", None), ("entry", None)]
LIBRARY = ("-DLIBRARY", "-shared", "-fPIC")
NO_BUILD_ID = "-Wl,--build-id=none"


def biggest_stack(box, target):
    site = box.json("top", target, "--stacks", "--by", "total")["sites"][0]
    assert (site["allocated_bytes"], site["allocations"]) == (123456, 1)
    return site["stack"]


def places(stack):
    """The function and line of each frame below main."""
    found = [(frame["function"], frame.get("line")) for frame in stack]
    return found[: [function for function, _ in found].index("entry") + 1]


def recorded(box, *command):
    return biggest_stack(box, box.record(*command).profile)


def assert_unnamed(frame, module):
    assert re.fullmatch(rf"{module}\+0x[0-9a-f]+", frame["function"]) and "line" not in frame


@pytest.mark.parametrize(
    "flags",
    [["-gdwarf-5"], ["-gdwarf-4", "-no-pie"], ["-gz"], ["-flto"], [NO_BUILD_ID]],
    ids=" ".join,
)
def test_inlined_calls_have_their_own_frames_and_lines(box, flags):
    stack = recorded(box, program(SOURCE, *flags))
    assert places(stack) == WITH_LINES
    assert [frame.get("inlined", False) for frame in stack[:4]] == [True, True, True, False]
    assert {frame["file"] for frame in stack[:5]} == {str(PROGRAMS / SOURCE)}


@pytest.mark.parametrize(
    "compiler", [["clang"], ["gcc", "-gsplit-dwarf"], ["clang", "-gsplit-dwarf"]], ids=" ".join
)
def test_other_forms_of_debug_information(box, compiler):
    shutil.copy(PROGRAMS / SOURCE, box.folder)
    box.call(*compiler, "-O2", "-g", "-c", "inlined.c")
    box.call(*compiler, "inlined.o", "-o", "inlined")
    stack = recorded(box, "./inlined")
    assert places(stack) == WITH_LINES
    assert {frame["file"] for frame in stack[:5]} == {str(box.folder / "inlined.c")}


def split(box, *flags):
    """Leaves a stripped `inlined` that links to `inlined.debug`."""
    box.call("objcopy", "--only-keep-debug", "--compress-debug-sections", program(SOURCE, *flags),
             "inlined.debug")
    box.call("objcopy", "--strip-all", "--add-gnu-debuglink=inlined.debug", program(SOURCE, *flags),
             "inlined")


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]], ids=["build id", "checksum"])
def test_a_debug_link_is_followed_only_to_the_matching_file(box, flags):
    split(box, *flags)
    assert places(recorded(box, "./inlined")) == WITH_LINES

    (box.folder / ".debug").mkdir()
    (box.folder / "inlined.debug").rename(box.folder / ".debug/inlined.debug")
    shutil.copy(program(SOURCE, "-DRENAMED", *flags), box.folder / "inlined.debug")
    assert places(recorded(box, "./inlined")) == WITH_LINES

    (box.folder / ".debug/inlined.debug").unlink()
    assert_unnamed(recorded(box, "./inlined")[0], "inlined")


def test_a_debug_file_is_found_by_build_id(box):
    split(box)
    build_id = re.search(r"Build ID: (\w+)", box.call("readelf", "-n", "inlined").stdout)[1]
    path = box.folder / f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    path.parent.mkdir(parents=True)
    (box.folder / "inlined.debug").rename(path)
    script = 'mount --bind debug /usr/lib/debug && exec "$@"'
    command = [HEAPWIRE, "run", "-o", "found.pb.gz", "./inlined"]
    box.call("unshare", "-rm", "sh", "-c", script, "-", *command)
    assert places(biggest_stack(box, "found.pb.gz")) == WITH_LINES


def test_without_debug_information_a_symbol_names_only_what_it_covers(box):
    box.call("objcopy", "--strip-debug", program(SOURCE), "inlined")
    assert places(recorded(box, "./inlined")) == SYMBOLS_ONLY

    box.call("objcopy", "--strip-all", program(SOURCE, "-rdynamic"), "inlined")
    stack = recorded(box, "./inlined")
    assert_unnamed(stack[0], "inlined")
    assert stack[1]["function"] == "entry"


def test_damaged_debug_information_leaves_the_symbols(box):
    (box.folder / "junk").write_bytes(bytes(range(256)) * 8)
    box.call("objcopy", "--update-section", ".debug_info=junk", program(SOURCE), "inlined")
    assert places(recorded(box, "./inlined")) == SYMBOLS_ONLY


def test_each_allocation_of_libdw_can_fail(box):
    failing = program("run/fail_allocation.c", "-DIN_ELFUTILS=1", "-shared", "-fPIC")
    marker = box.folder / "FAILED"
    (box.folder / "empty").mkdir()
    # With libc's debug file in sight there would be thousands.
    script = '[ ! -d /usr/lib/debug ] || mount --bind empty /usr/lib/debug && exec env "$@"'
    command = [f"LD_PRELOAD={failing}", HEAPWIRE, "run", "-o", "p.pb.gz", program(SOURCE, "-gz")]
    for number in itertools.count(1):
        box.call("unshare", "-rm", "sh", "-c", script, "-", f"FAIL_AT={number}", *command)
        assert biggest_stack(box, "p.pb.gz"), number
        if not marker.exists():
            break
        marker.unlink()
    assert number > 10


def test_no_debug_server_is_asked(box):
    box.call("objcopy", "--strip-all", program(SOURCE), "inlined")
    settings = {"DEBUGINFOD_URLS": f"file://{box.folder}", "LD_DEBUG": "files"}
    log = box.record("./inlined", env=settings).stderr
    assert "libdw.so" in log and "libdebuginfod" not in log


def start_caller(box, *flags):
    """Starts a program that waits in a copy of the library, before it has allocated from there."""
    shutil.copy(program(SOURCE, *LIBRARY, *flags), box.folder / "libinlined.so")
    linking = ["-L.", "-linlined", "-Wl,-rpath,$ORIGIN"]
    box.call("gcc", PROGRAMS / "symbols/caller.c", "-o", "caller", *linking)
    return start(box, "./caller", name="caller")


def start(box, *command, name="inlined"):
    launcher = box.watch(*command, run=["-o", "saved.pb.gz", "--only", name])
    assert launcher.stdout.readline() == "ready\n"
    eventually(lambda: box.heapwire("info", name, status=None).returncode == 0, "an answer")
    return launcher


def finish(box, launcher):
    launcher.communicate(timeout=PATIENCE)
    assert launcher.returncode == 0
    return biggest_stack(box, "saved.pb.gz")


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]], ids=["build id", "no build id"])
@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
@pytest.mark.parametrize("name", ["inlined", "libinlined.so"])
def test_a_module_keeps_its_names_when_its_file_goes(box, name, replaced, flags):
    is_library = name.endswith(".so")
    shutil.copy(program(SOURCE, *flags), box.folder / "inlined")
    launcher = start_caller(box, *flags) if is_library else start(box, "./inlined")
    (box.folder / name).unlink()
    if replaced:
        impostor = program(SOURCE, "-DRENAMED", *LIBRARY * is_library, *flags)
        shutil.copy(impostor, box.folder / name)
    assert places(finish(box, launcher)) == WITH_LINES


@pytest.mark.parametrize("source", ["impostor", "/dev/null"])
def test_a_file_that_is_written_over_in_place_gives_no_names(box, source):
    shutil.copy(program(SOURCE), box.folder / "inlined")
    shutil.copy(program(SOURCE, "-DRENAMED"), box.folder / "impostor")
    script = f"./inlined; cat {source} > inlined"
    profile = box.record("sh", "-c", script, run=["--only", "inlined"]).profile
    assert_unnamed(biggest_stack(box, profile)[0], "inlined")


def test_a_file_that_is_only_touched_keeps_its_names(box):
    shutil.copy(program(SOURCE), box.folder / "inlined")
    launcher = start(box, "./inlined")
    os.utime(box.folder / "inlined", (0, 0))
    assert places(finish(box, launcher)) == WITH_LINES


def test_a_program_in_another_mount_namespace_is_named(box):
    (box.folder / "private").mkdir()
    script = f"mount -t tmpfs none private && cp {program(SOURCE)} private && exec private/inlined"
    launcher = start(box, "unshare", "-rm", "sh", "-c", script)
    assert places(finish(box, launcher)) == WITH_LINES


def test_cplusplus_names_are_qualified(box):
    stack = recorded(box, program("symbols/names.cc"))
    fill, call, apply, add, stock = (frame["function"] for frame in stack[:5])
    assert fill == "(anonymous namespace)::Local::fill"
    assert stack[0]["line"] == line_of("symbols/names.cc", "fill")
    assert re.fullmatch(r"shop::Shelf<long>::operator\+=.*::\{lambda.*\}::operator\(\)", call)
    assert apply.startswith("shop::apply<")
    assert (add, stock) == ("shop::Shelf<long>::operator+=", "shop::Shelf<long>::stock")


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust_names_are_demangled(box, flags):
    profile = box.record(program("symbols/names.rs", *flags)).profile
    site = box.json("top", profile)["sites"][0]
    assert re.fullmatch(r"<?names::shop::Shelf>?::fill", site["site"])
    assert site["line"] == line_of("symbols/names.rs", "fill")
    functions = [frame["function"] for frame in biggest_stack(box, profile)]
    assert "names::main" in functions
    assert not any(re.search(r"^_[ZR]|::h[0-9a-f]{16}|\$LT\$", name) for name in functions)
