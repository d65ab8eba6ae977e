"""heapwire run: what passes through it, what it saves, and what it refuses."""

import gzip
import json
import os
import re
import resource
import shutil
import signal
import socket
import stat

import pytest

from harness import HEAPWIRE, PATIENCE, eventually
from launching import (
    PRELOAD, copy_heapwire, finish, in_both_modes, only_line, processes, served_pid, simple, start,
    start_ready,
)


@in_both_modes
@pytest.mark.parametrize("status", [0, 42, 125, 255])
def test_exit_status_passes_through(box, mode, status):
    result = box.record(simple(), "allocate", 5000, status, run=mode, status=status)
    assert (result.stdout, result.stderr) == ("", "")
    [image] = processes(box, result.profile)
    assert (image["state"], image["status"], image["live_bytes"]) == ("exited", status, 5000)


@in_both_modes
@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL, signal.SIGPIPE])
def test_dies_of_the_programs_signal_after_saving(box, mode, number):
    result = box.record(simple(), "die", int(number), run=mode, status=-number)
    [image] = processes(box, result.profile)
    assert (image["state"], image["signal"], image["live_bytes"]) == ("killed", number, 7000)


def test_dumps_no_core_of_its_own(box):
    def allow_cores():
        hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))

    launcher = start(box, "sh", "-c", "ulimit -c 0; kill -SEGV $$", preexec_fn=allow_cores)
    ending = os.waitid(os.P_PID, launcher.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


@pytest.mark.parametrize("name, status, cause", [
    ("no-such-program", 127, "command not found"),
    ("./absent", 127, "No such file"),
    ("here", 127, "try ./here"),
    ("./orphan", 127, "interpreter"),
    ("./plain", 126, "Permission denied"),
    ("./", 126, "Permission denied"),
])
def test_a_program_that_cannot_be_run(box, name, status, cause):
    (box.folder / "plain").touch()
    for script, interpreter in (("orphan", "/no/such/shell"), ("here", "/bin/sh")):
        (box.folder / script).write_text(f"#!{interpreter}\n")
        (box.folder / script).chmod(0o755)
    assert cause in only_line(box.heapwire("run", name, status=status).stderr)
    assert not list(box.folder.glob("*.pb.gz"))


def test_options_end_at_the_program(box):
    assert box.heapwire("run", "-q", "echo", "-q", "--help", "-o").stdout == "-q --help -o\n"


@in_both_modes
def test_binary_data_passes_through(box, mode):
    data = os.urandom(1 << 20)
    assert box.record("cat", run=mode, input=data, text=False).stdout == data


def test_a_closed_output_reaches_its_reader_at_once(box):
    reader, writer = os.pipe()
    launcher = start(box, simple(), "close-output", writer, pass_fds=[writer])
    os.close(writer)
    assert launcher.stdout.read() == "last words\n"
    assert os.read(reader, 1) == b""
    os.close(reader)
    assert launcher.poll() is None
    assert finish(launcher) == 0


@in_both_modes
def test_the_program_inherits_what_it_would_have(box, mode):
    def arrange():
        for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGPIPE):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 900))
        os.dup2(1, 9)
        os.close(0)

    options = {"preexec_fn": arrange, "close_fds": False}
    plain = box.call(simple(), "inheritance", **options).stdout
    assert "fd 9" in plain and "signal 17: 1 0" in plain
    ports = ("--listen", "0", "--http", "0")
    assert box.record(simple(), "inheritance", run=(*mode, *ports), **options).stdout == plain


def test_runs_with_no_standard_descriptors(box):
    box.heapwire("run", "-o", "p.gz", simple(), "allocate", 5000,
                 preexec_fn=lambda: os.closerange(0, 3))
    assert box.json("info", "p.gz")["live_bytes"] == 5000


def test_adds_two_variables_and_keeps_other_preloads(box):
    other = {"LD_PRELOAD": "libm.so.6 libanl.so.1"}
    plain, watched = (
        dict(line.split("=", 1) for line in result.stdout.splitlines())
        for result in (box.call("env", env=other), box.record("env", env=other))
    )
    assert watched.pop("LD_PRELOAD") == f"{PRELOAD}:libm.so.6:libanl.so.1"
    assert watched.pop("HEAPWIRE_ATTACH")
    assert watched | other == plain
    assert "libanl" in box.record("cat", "/proc/self/maps", env=other).stdout


def test_a_run_inside_a_run_keeps_its_program_to_itself(box):
    outer = box.record(HEAPWIRE, "run", "-q", "-o", "inner.gz", simple(), "allocate", 5000)
    assert box.json("info", "inner.gz")["allocated_bytes"] == 5000
    assert {image["name"] for image in processes(box, outer.profile)} == {"heapwire"}


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak"])
def test_a_program_built_with_a_sanitizer_runs_and_gets_one_line(box, sanitizer):
    result = box.record(simple(f"-fsanitize={sanitizer}"), "allocate", 5000, 3, status=3)
    assert "sanitizer" in only_line(result.stderr)


@pytest.mark.parametrize("folder", ["with space", "with:colon", "with$LIB"])
def test_works_from_a_folder_that_ld_preload_cannot_name(box, folder):
    command = copy_heapwire(box, folder)
    result = box.call(command, "run", "-q", "-o", "p.gz", simple(), "allocate", 5000)
    assert result.stderr == ""
    assert box.json("info", "p.gz")["live_bytes"] == 5000


def test_the_summary_leads_to_the_line_and_the_next_command(box):
    summary = box.heapwire("run", simple(), "allocate", 3 << 20).stderr
    [profile] = box.folder.glob("heapwire.simple.*.pb.gz")
    assert stat.S_IMODE(profile.stat().st_mode) == 0o600
    assert profile.name == f"heapwire.simple.{box.json('info', profile)['pid']}.pb.gz"
    assert "3.00 MiB" in summary
    assert re.search(r"scenario\.h:\d+", summary)
    assert f"heapwire top {profile.name}" in summary
    assert not list((box.folder / "sockets").iterdir())


def test_output_to_a_folder_to_standard_output_and_to_nowhere(box):
    (box.folder / "saved").mkdir()
    box.heapwire("run", "-o", "saved", "true")
    assert len(list(box.folder.glob("saved/heapwire.true.*.pb.gz"))) == 1
    piped = box.heapwire("run", "-o", "-", "true", text=False).stdout
    assert b"inuse_space" in gzip.decompress(piped)
    assert "peak" in box.heapwire("run", "--no-save", simple(), "allocate", 1).stderr.lower()
    assert not list(box.folder.glob("*.pb.gz"))


def test_a_generated_name_overwrites_nothing(box):
    box.heapwire("run", "sh", "-c", "echo mine > heapwire.sh.$$.pb.gz")
    contents = sorted(path.read_bytes()[:2] for path in box.folder.glob("*.pb.gz"))
    assert contents == [b"\x1f\x8b", b"mi"]


@pytest.mark.parametrize("options, cause", [
    (["-o", "absent/p.gz"], "absent"),
    (["-o", "absent/"], "absent"),
    (["-o", "/proc/p.gz"], "/proc"),
    (["-o", ""], "-o"),
    (["--no-save", "-o", "p.gz"], "--no-save"),
    (["--leaks", "--sample"], "--sample"),
    (["--max-leaked", "0", "--sample"], "--sample"),
    (["--sample=0"], "--sample"),
    (["--sample=lots"], "lots"),
    (["--depth", "0"], "--depth"),
    (["--recent=1e99"], "--recent"),
    (["--max-peak", "-1"], "--max-peak"),
    (["--save-every", "0"], "--save-every"),
    (["--keep", "3"], "--save-every"),
    (["--suppressions", "absent"], "absent"),
    (["--listen", "99999"], "99999"),
    (["--listen", "0.0.0.0:0"], "--allow"),
    (["--http", "0", "--allow", "10.0.0.0/40"], "10.0.0.0/40"),
    (["--allow", "10.0.0.0/8"], "--listen"),
    (["--no-such-option"], "no-such-option"),
])
def test_bad_input_gets_one_line_before_the_program_starts(box, options, cause):
    result = box.heapwire("run", *options, "echo", "started", status=125)
    assert result.stdout == ""
    assert cause in only_line(result.stderr)


@pytest.mark.parametrize("option", ["--listen", "--http"])
def test_a_port_in_use(box, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = box.heapwire("run", option, taken.getsockname()[1], "echo", "hello", status=125)
    assert result.stdout == ""
    assert "in use" in only_line(result.stderr)


def test_wait_holds_the_program_with_recent_allocations_on(box):
    launcher = start(box, simple(), "hold", 5000, run=["--wait", "--listen", "0"])
    address = launcher.stderr.readline().split()[-1]
    pid = served_pid(box, "simple")
    with open(f"/proc/{pid}/io") as counters:
        assert "wchar: 0\n" in counters.read()
    assert box.json("info", address)["pid"] == pid
    assert launcher.stdout.readline() == "ready\n"
    assert finish(launcher) == 0
    assert "5000" in box.heapwire("allocs", launcher.profile, "--json").stdout


def test_the_client_that_releases_a_brief_program_is_answered(box):
    def is_answered():
        launcher = start(box, "true", run=["--wait"])
        client = box.heapwire("info", served_pid(box, "true"), status=None)
        assert finish(launcher) == 0
        return client.returncode == 0 and "running" in client.stdout

    streak = []  # A busy machine can stall a client past its head start.
    eventually(lambda: streak.append(is_answered()) or streak[-5:] == [True] * 5, "five answers")


def test_a_held_program_goes_on_if_heapwire_is_killed(box):
    launcher = start(box, simple(), "hold", 5000, run=["--wait"])
    served_pid(box, "simple")
    launcher.kill()
    assert launcher.stdout.readline() == "ready\n"


def test_resident_size_is_known_after_the_main_thread_has_left(box):
    size = 50 << 20
    command = ["sh", "-c", f"'{simple()}' outlive-main {size}; true"]
    launcher = start_ready(box, *command)
    assert box.json("info", served_pid(box, "simple"))["peak_rss_bytes"] > size
    assert box.json("info", box.record(*command).profile)["peak_rss_bytes"] > size
    assert finish(launcher) == 0


def test_depth_cuts_stacks(box):
    result = box.record(simple(), "allocate", 5000, run=["--depth", "1"])
    folded = box.heapwire("dump", result.profile, "-o", "-", "--format", "folded").stdout
    assert folded.startswith("[truncated];") and "main" not in folded


def test_periodic_saves_keep_the_first_and_the_latest(box):
    launcher = start_ready(box, simple(), "hold", 5000, run=["--save-every", "20ms", "--keep", "2"])

    def numbers():
        return sorted(int(path.name.split(".")[1]) for path in box.folder.glob("started.*.pb.gz"))

    eventually(lambda: max(numbers(), default=0) >= 6, "six saves")
    assert finish(launcher) == 0
    last = numbers()[-1]
    assert numbers() == [1, last - 1, last]
    [image] = processes(box, f"started.{last - 1:04}.pb.gz")
    assert (image["state"], image["live_bytes"]) == ("running", 5000)
    assert box.json("info", launcher.profile)["live_bytes"] == 5000


def test_the_timeline_keeps_a_spike_between_ticks(box):
    launcher = start_ready(box, simple(), "spike", 100 << 20, 5000)
    assert finish(launcher) == 0
    box.heapwire("dump", launcher.profile, "-o", "p.json")
    timeline = json.loads((box.folder / "p.json").read_text())["timeline"]
    assert max(point["heap_bytes"] for point in timeline) == 100 << 20


def test_a_saved_run_explains_the_resident_size(box):
    launcher = start_ready(box, simple(), "hold", 5000, run=["--save-every", "100ms"])
    eventually((box.folder / "started.0003.pb.gz").exists, "the launcher to have seen it age")
    assert finish(launcher) == 0
    info = box.json("info", launcher.profile)
    assert sum(row["bytes"] for row in info["residency"]) == info["rss_bytes"] > 0


def test_each_image_has_its_own_peak_resident_size(box):
    small, large = 8 << 20, 64 << 20
    script = f"'{simple()}' touch {large} '{simple()}' touch {small}; true"
    images = processes(box, box.record("sh", "-c", script).profile)
    peaks = {image["peak_bytes"]: image["peak_rss_bytes"] for image in images}
    assert 0.9 * large < peaks.pop(large) < 2 * large
    assert 0.9 * small < peaks.pop(small) < large / 2
    assert all(0 < shell < small for shell in peaks.values()) and peaks


def test_names_survive_the_programs_deletion(box):
    copy = shutil.copy(simple(), box.folder / "doomed")
    launcher = start_ready(box, copy, "hold", 5000)
    box.heapwire("info", served_pid(box, "doomed"))
    os.unlink(copy)
    launcher.stdin.close()
    assert launcher.wait(PATIENCE) == 0
    assert "scenario.h" in box.heapwire("top", launcher.profile).stdout
