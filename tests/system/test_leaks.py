"""Leaks are found, live and at exit, and nothing else is called one."""

import os
import re
import signal

import pytest

from harness import HEAPWIRE, eventually, program
from scanning import finish, leaked, waiting

# Direct blocks and bytes, then indirect ones.
LEAKS = {
    "nothing": (0, 0, 0, 0),
    "single": (1, 100, 0, 0),
    "empty": (1, 0, 0, 0),
    "list": (1, 40, 999, 39960),
    "tree": (1, 40, 126, 5040),
    "cycle": (1, 40, 2, 80),
    "in_freed_block": (1, 100, 0, 0),
    "next_to_top": (2, 60032, 0, 0),
    "mapped_alone": (1, 4 << 20, 1, 100),
    "in_thread_arena": (1, 100, 0, 0),
    "in_ended_thread": (3, 600, 0, 0),
    "below_thread_stack": (1, 100, 0, 0),
}
# These need the clearing that `run --leaks` does.
BEHIND_STALE_WORDS = {
    "beside_recycled_blocks": (100, 20000, 0, 0),
    "never_written": (1000, 100000, 0, 0),
    "in_recycled_blocks": (4, 120, 0, 0),
}
HELD = [
    "thread_storage", "registers", "mappings", "unreadable", "untouched", "program_break",
    "beyond_requested_size", "fibers", "signal_stack", "threads", "forked", "without_main",
    "dense", "by_the_kernel",
]
OTHER_ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
THE_ONE_LEAK = (1, 77)


def kinds(report):
    return tuple(report[f"{kind}_{unit}"]
                 for kind in ("direct", "indirect") for unit in ("objects", "bytes"))


def at_exit(box, *command, **options):
    return box.record(*command, run=["--leaks"], **options).profile


def linked_with(library):
    return ["-Wl,--no-as-needed", f"-l:{library}"]


def leaks_of_the_program(box, profile):
    """Leaves out the one block that tcmalloc itself leaks as it starts."""
    (box.folder / "tcmalloc.supp").write_text("leak:MallocExtension::Register\n")
    return box.json("leaks", profile, "--suppressions", "tcmalloc.supp")


def with_plugin():
    return {"PLUGIN": str(program("graph/plugin.c", "-shared", "-fPIC"))}


@pytest.mark.parametrize("scenario", LEAKS)
def test_leaks_at_exit(box, scenario):
    profile = at_exit(box, program("graph/leaky.c"), scenario)
    assert kinds(box.json("leaks", profile)) == LEAKS[scenario]


@pytest.mark.parametrize("scenario", LEAKS)
def test_leaks_of_a_running_process(box, scenario):
    launcher = waiting(box, "leaky.c", scenario)
    assert kinds(box.json("leaks", launcher.target)) == LEAKS[scenario]
    finish(launcher)


@pytest.mark.parametrize("scenario", LEAKS)
def test_leak_sanitizer_agrees(box, scenario):
    """It calls every block of a cycle indirect, and counts an empty block as one byte."""
    result = box.call(program("graph/leaky.c", "-fsanitize=leak"), scenario, status=None)
    found = re.search(r"(\d+) byte\(s\) leaked in (\d+) alloc", result.stderr)
    size, count = map(int, found.groups()) if found else (0, 0)
    report = box.json("leaks", at_exit(box, program("graph/leaky.c"), scenario))
    assert leaked(report) == (count, size - (scenario == "empty"))


@pytest.mark.parametrize("scenario", ["nothing", "list", "cycle", "tree", "in_freed_block"])
def test_valgrind_agrees(box, scenario):
    """Only small blocks: its heap lies so low that ordinary numbers can point into large ones."""
    said = box.call("valgrind", program("graph/leaky.c"), scenario).stderr
    figures = []
    for kind in ("definitely", "indirectly"):
        size, count = re.search(kind + r" lost: (\S+) bytes in (\S+) blocks", said).groups()
        figures += [int(count.replace(",", "")), int(size.replace(",", ""))]
    report = box.json("leaks", at_exit(box, program("graph/leaky.c"), scenario))
    assert kinds(report) == tuple(figures)


@pytest.mark.parametrize("scenario", HELD)
def test_a_block_held_in_an_unusual_place_is_no_leak(box, scenario):
    launcher = waiting(box, "held.c", scenario, env=with_plugin())
    assert leaked(box.json("leaks", launcher.target)) == THE_ONE_LEAK
    finish(launcher)


@pytest.mark.parametrize("library", OTHER_ALLOCATORS)
@pytest.mark.parametrize("scenario", ["list", "in_freed_block", "mapped_alone", "in_ended_thread"])
def test_leaks_under_another_allocator(box, library, scenario):
    profile = at_exit(box, program("graph/leaky.c", *linked_with(library)), scenario)
    assert kinds(leaks_of_the_program(box, profile)) == LEAKS[scenario]


@pytest.mark.parametrize("library", OTHER_ALLOCATORS)
@pytest.mark.parametrize("scenario",
                         ["thread_storage", "mappings", "beyond_requested_size", "dense"])
def test_no_false_leak_under_another_allocator(box, library, scenario):
    profile = at_exit(box, program("graph/held.c", *linked_with(library)), scenario,
                      env=with_plugin())
    assert leaked(leaks_of_the_program(box, profile)) == THE_ONE_LEAK


@pytest.mark.parametrize("flags", [[], *map(linked_with, OTHER_ALLOCATORS)])
@pytest.mark.parametrize("scenario", BEHIND_STALE_WORDS)
def test_what_a_block_held_before_hides_no_leak(box, scenario, flags):
    profile = at_exit(box, program("graph/leaky.c", *flags), scenario)
    assert kinds(leaks_of_the_program(box, profile)) == BEHIND_STALE_WORDS[scenario]


@pytest.mark.parametrize("perturbation, fill", [("0", 0), ("85", 170)])
def test_clearing_keeps_the_fill_and_the_slack_of_a_reallocated_block(box, perturbation, fill):
    result = box.heapwire("run", "-q", "--no-save", "--leaks", program("graph/leaky.c"),
                          "show_new_bytes", env={"MALLOC_PERTURB_": perturbation})
    assert result.stdout == f"{fill} 7 {fill}\n"


@pytest.mark.parametrize("scenario, objects", [("return", 40), ("exit", 0)])
def test_of_the_frames_of_exit_only_the_saved_registers_are_roots(box, scenario, objects):
    profile = at_exit(box, program("graph/last_words.c"), scenario)
    assert box.json("leaks", profile)["leaked_objects"] == objects


def test_scratch_registers_of_a_waiting_thread_hide_no_leak(box):
    launcher = waiting(box, "last_words.c", "pause", "-Wl,-z,now")
    eventually(lambda: leaked(box.json("leaks", launcher.target)) == (1, 100), "the leak")


def test_threads_that_come_go_and_reallocate_cause_no_false_leak(box):
    launcher = waiting(box, "held.c", "churn")
    for _ in range(40):
        assert leaked(box.json("leaks", launcher.target)) == THE_ONE_LEAK
    finish(launcher)


def test_a_forked_child_is_scanned_at_exit_and_its_parent_names_it(box):
    profile = at_exit(box, program("graph/held.c"), "forked")
    report = box.json("leaks", profile)
    reports = [report, *report["other_leaking_processes"]]
    assert [each["leaked_bytes"] for each in reports if each["leaked_bytes"]] == [77]


def test_a_scan_makes_no_page_resident(box):
    launcher = waiting(box, "held.c", "untouched")

    def page_tables():
        with open(f"/proc/{launcher.target}/status") as status:
            return re.search(r"VmPTE:\s*(\d+)", status.read())[1]

    before = page_tables()
    box.json("leaks", launcher.target)
    assert page_tables() == before


@pytest.mark.parametrize("command", [
    ["sqlite3", ":memory:", "create table t(a); insert into t values (1), (2); select * from t"],
    ["lua5.4", "-e", "t = {} for i = 1, 1e4 do t[i] = tostring(i) end os.exit(0)"],
    ["/usr/bin/python3", "-c", "import json, threading; threading.Thread(target=int).start()"],
    ["git", "--version"],
    ["sed", "-n", "/root/p", "/etc/passwd"],
], ids=lambda command: os.path.basename(command[0]))
def test_leak_free_real_programs_show_none(box, command):
    report = box.json("leaks", at_exit(box, *command))
    assert report["leaks"] == []


def test_a_busy_redis_shows_no_leaks(box):
    """It uses jemalloc, interior pointers and the slack in its blocks."""
    launcher = box.watch("redis-server", "--port", "0", "--unixsocket", "redis", "--save", "")
    eventually((box.folder / "redis").exists, "redis to listen")
    load = box.start("redis-benchmark", "-s", "redis", "-n", 30000, "-r", 100000, "-P", 16, "-q",
                     "-t", "set,lpush,hset,zadd,sadd")
    for _ in range(5):
        assert box.json("leaks", launcher.target)["leaks"] == []
    assert load.wait() == 0
    assert box.json("leaks", launcher.target)["leaks"] == []


def test_the_report_names_stacks_with_direct_leaks_first(box):
    profile = at_exit(box, program("graph/leaky.c"), "two_sites")
    rows = box.json("leaks", profile)["leaks"]
    assert [(row["site"], row["held_bytes"]) for row in rows] == [
        ("new_node", 1000), ("two_sites", 0), ("make_payload", 0)]
    text = box.heapwire("leaks", profile, "-n", "1").stdout
    assert "Direct leak of 40 B in 1 object, holding 1000 B more" in text
    assert re.search(r"new_node \(leaky.c:\d+\)\n +make_holder", text)
    assert "Showing 1 of 3" in text


@pytest.mark.parametrize("lines, left", [
    ("leak:make_payload\n", 47),
    ("leak:new_node\n", 7),  # with the block that it holds
    ("\ufeff# known\r\n\r\n  LEAK : ^make_h*er$  \r\n", 7),
    ("leak:make_holder(int, char const*)", 7),
    ("leak:leaky.c\n", 0),
    ("leak:libc.so\n", 0),
    ("leak:^holder\nleak:make_$\n", 1047),
])
def test_suppressions(box, lines, left):
    (box.folder / "known.supp").write_text(lines, newline="")
    profile = at_exit(box, program("graph/leaky.c"), "two_sites")
    report = box.json("leaks", profile, "--suppressions", "known.supp")
    assert (report["leaked_bytes"], report["suppressed_bytes"]) == (left, 1047 - left)


@pytest.mark.parametrize("line", ["race:main", "leak:", "main"])
def test_a_bad_suppression_is_refused_with_its_line(box, line):
    (box.folder / "bad.supp").write_text(f"leak:fine\n{line}\n")
    said = box.heapwire("leaks", "1", "--suppressions", "bad.supp", status=1).stderr
    assert said == f'heapwire: bad.supp:2: expected leak:PATTERN, not "{line}"\n'


def test_a_run_without_a_scan_says_so(box):
    profile = box.record(program("graph/leaky.c"), "single").profile
    for command in ("leaks", "why"):
        assert "--leaks" in box.heapwire(command, profile, status=1).stderr


def test_a_killed_process_shows_as_not_scanned(box):
    profile = at_exit(box, "sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)
    assert "not scanned" in box.heapwire("leaks", profile, status=1).stderr


def test_a_scan_is_refused_once_the_heap_has_been_sampled(box):
    launcher = waiting(box, "leaky.c", "list", run=["--sample=1K"])
    assert "sampl" in box.heapwire("leaks", launcher.target, status=1).stderr
    finish(launcher)


def test_a_scan_is_refused_while_a_debugger_is_attached(box):
    launcher = waiting(box, "leaky.c", "list")
    tracer = box.start("strace", "-o", os.devnull, "-p", launcher.target)
    assert "attached" in tracer.stderr.readline()
    assert "trac" in box.heapwire("leaks", launcher.target, status=1).stderr


def test_a_process_killed_during_a_scan_gives_an_error_or_the_whole_answer(box):
    launcher = waiting(box, "shapes.c", "long_list")
    scan = box.start(HEAPWIRE, "leaks", launcher.target)

    def stopped():
        with open(f"/proc/{launcher.target}/stat") as stat:
            return ") t " in stat.read()

    while scan.poll() is None and not stopped():
        pass
    os.kill(int(launcher.target), signal.SIGKILL)
    output, said = scan.communicate()
    assert "No leaks found" in output if scan.returncode == 0 else "ended" in said
    eventually(lambda: launcher.poll() == -signal.SIGKILL, "the launcher to end")
