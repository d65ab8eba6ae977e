"""heapwire run as a gate: --max-peak, --max-leaked and --only."""

import shutil

import pytest

from launching import family, named, only_line, processes, simple

UNRECORDED = ("-q", "--no-save")


@pytest.mark.parametrize("recording", [UNRECORDED, ("-q",)])
def test_the_peak_limit_is_exact_and_names_the_offender(box, recording):
    command = [*recording, "--max-peak", "1 MiB", simple(), "allocate"]
    assert box.heapwire("run", *command, 1 << 20).stderr == ""
    line = only_line(box.heapwire("run", *command, (1 << 20) + 1, status=23).stderr)
    assert "simple (pid" in line and "1 B over --max-peak" in line


def test_the_programs_own_failure_comes_first(box):
    result = box.record(simple(), "allocate", 5000, 7, run=["--max-peak", "1k"], status=7)
    assert "--max-peak" in result.stderr


def test_a_limit_applies_to_each_process_even_once_merged(box):
    box.record(family(), "fork-many", 300, run=["--max-peak", "900000"])
    result = box.record(family(), "fork-many", 300, run=["--max-peak", "999"], status=23)
    assert len(result.stderr.splitlines()) == 21 and "280 more" in result.stderr


@pytest.mark.parametrize("ending", [(), ("_exit",), ("_Exit",), ("quick_exit",)])
def test_every_way_of_exiting_is_scanned(box, ending):
    result = box.record(simple(), "leak", 3000, *ending, run=["--max-leaked", "2999"], status=23)
    assert "leaked 2.93 KiB" in only_line(result.stderr)
    assert box.json("leaks", result.profile, status=None)["leaked_bytes"] == 3000


def test_leaks_within_the_limit_or_without_one_pass(box):
    box.heapwire("run", *UNRECORDED, "--max-leaked", "3000", simple(), "leak", 3000)
    box.heapwire("run", *UNRECORDED, "--max-leaked", "2999", simple(), "leak", 3000, status=23)
    box.record(simple(), "leak", 3000, run=["--leaks"])


@pytest.mark.parametrize("recording", [UNRECORDED, ("-q",)])
def test_suppressed_leaks_do_not_count(box, recording):
    (box.folder / "known").write_text("leak:lose_block\n")
    box.heapwire("run", *recording, "--max-leaked", "0", "--suppressions", "known",
                 simple(), "leak", 3000)


def test_an_image_that_exec_replaced_has_no_leaks(box):
    box.record(family(), "exec", "execv", simple(), run=["--max-leaked", "0"])


def test_a_vfork_child_does_not_set_off_its_parents_scan(box):
    result = box.record(family(), "exec", "vfork", "/no/such/program", run=["--max-leaked", "0"])
    assert len(processes(box, result.profile)) == 1


@pytest.mark.parametrize("pattern", ["chosen", "cho*", "./tests/chosen"])
@pytest.mark.parametrize("name", ["chosen", "lt-chosen"])
def test_only_picks_the_processes_that_count(box, pattern, name):
    shutil.copy(simple(), box.folder / name)
    script = f"'{simple()}' leak 9000; '{simple('-static')}' leak 1; ./{name} leak 3000; true"
    options = ["--only", "other", "--only", pattern, "--max-leaked"]
    result = box.record("sh", "-c", script, run=[*options, "3000"])
    assert [image["name"] for image in processes(box, result.profile)] == [name]
    box.record("sh", "-c", script, run=[*options, "0"], status=23)


def test_a_limit_fails_if_nothing_matched(box):
    result = box.record("true", run=["--only", "absent", "--max-peak", "1G"], status=125)
    assert "--only absent" in only_line(result.stderr)
    assert "--only absent" in only_line(box.record("true", run=["--only", "absent"]).stderr)


@pytest.mark.parametrize("wrapper", [(), ("sh", "-c", '"$@"; true', "sh")])
def test_a_limit_fails_if_a_process_was_not_tracked(box, wrapper):
    command = [*wrapper, simple("-static"), "allocate", 1]
    result = box.heapwire("run", *UNRECORDED, "--max-peak", "1G", *command, status=125)
    assert "statically linked" in only_line(result.stderr)


def test_a_limit_fails_if_a_process_was_not_scanned(box):
    script = f"'{simple()}' die 9 2>&-; true"
    result = box.record("sh", "-c", script, run=["--only", "simple", "--max-leaked", "1G"],
                        status=125)
    assert "signal" in result.stderr
    assert named(processes(box, result.profile), "simple")
    report = box.heapwire("leaks", result.profile, status=None)
    assert "not scanned" in report.stdout + report.stderr
