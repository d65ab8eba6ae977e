"""heapwire run follows fork and exec, and says which processes it could not follow."""

import os
import resource
import shutil
import signal

import pytest

from harness import PATIENCE, eventually, program
from launching import (
    NOBODY, copy_heapwire, family, finish, in_both_modes, live_sizes, named, only_line, processes,
    served_pid, simple, start,
)

EXECS = ["execv", "execve", "execvp", "execvpe", "execl", "execlp", "execle", "execveat", "fexecve"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


def problems(images):
    return [(image["name"], image["problem"]) for image in images if image.get("problem")]


@in_both_modes
def test_each_spawned_child_appears_once(box, mode):
    images = processes(box, box.record(family(), "spawn", simple(), run=mode).profile)
    assert live_sizes(named(images, "simple")) == [5000] * 15
    assert live_sizes(named(images, "family")) == [21000]
    assert not problems(images)


@in_both_modes
def test_a_daemon_is_followed_and_waited_for(box, mode):
    launcher = start(box, family(), "daemonise", run=mode)
    daemon = int(launcher.stdout.readline())
    eventually(lambda: [row["pid"] for row in box.json("ps")] == [daemon], "its parents to go")
    assert box.json("info", daemon)["live_bytes"] == 3000
    assert launcher.poll() is None
    assert finish(launcher) == 0
    assert live_sizes(named(processes(box, launcher.profile), "family")) == [0, 0, 3000, 4000]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupting_the_wait_saves_and_leaves_the_daemon_running(box, number):
    launcher = start(box, family(), "daemonise")
    daemon = int(launcher.stdout.readline())
    with open(f"/proc/{launcher.pid}/task/{launcher.pid}/children") as children:
        eventually(lambda: os.pread(children.fileno(), 99, 0).split() == [b"%d" % daemon])
    launcher.send_signal(number)
    assert launcher.wait(PATIENCE) == 0
    [image] = [image for image in processes(box, launcher.profile) if image["pid"] == daemon]
    assert (image["state"], image["live_bytes"]) == ("running", 3000)
    launcher.stdin.close()
    assert launcher.stdout.read() == "still alive\n"
    assert launcher.stderr.read() == ""


@in_both_modes
def test_a_program_that_closes_every_descriptor(box, mode):
    result = box.record(family(), "close-everything", "log", run=mode)
    assert (box.folder / "log").read_text() == "x" * 16
    assert live_sizes(processes(box, result.profile)) == [4000, 7000]


@in_both_modes
@pytest.mark.parametrize("scenario", ["exec", "exec-from-thread"])
def test_exec_starts_a_new_image_under_the_same_pid(box, mode, scenario):
    old, new = processes(box, box.record(family(), scenario, "execv", simple(), run=mode).profile)
    assert old["pid"] == new["pid"]
    assert (old["name"], old["state"]) == ("family", "replaced")
    assert (new["name"], new["state"], new["live_bytes"]) == ("simple", "exited", 5000)


@pytest.mark.parametrize("way", [*EXECS, "vfork", "posix_spawnp"])
def test_every_way_to_start_a_program_follows_it_or_lists_it(box, way):
    followed = processes(box, box.record(family(), "exec", way, simple()).profile)
    assert live_sizes(followed) == [1000, 5000] and not problems(followed)

    for command, cause in (([simple(), "clear"], "environment"), ([simple("-static")], "static")):
        images = processes(box, box.record(family(), "exec", way, *command).profile)
        [(name, problem)] = problems(images)
        assert name == "simple" and cause in problem
        assert live_sizes(images) == [1000]


@pytest.mark.parametrize("way", ["system", "popen"])
@pytest.mark.parametrize("variable", ["LD_PRELOAD", "HEAPWIRE_ATTACH"])
def test_a_shell_that_libc_starts_is_followed_or_listed(box, way, variable):
    command, limit = [program("run/shell_out.c"), way], ["--max-peak", "1G"]
    assert len(named(processes(box, box.record(*command, run=limit).profile), "sh")) == 2
    result = box.record(*command, variable, run=limit, status=125)
    assert "sh (started by pid" in only_line(result.stderr)
    [(name, problem)] = problems(processes(box, result.profile))
    assert name == "sh" and "environment" in problem


@in_both_modes
def test_an_empty_environment_stays_empty(box, mode):
    result = box.record("env", "-i", "/usr/bin/printenv", run=mode)
    assert result.stdout == ""
    assert "cannot track printenv" in only_line(result.stderr)


def test_an_untracked_image_is_no_longer_served(box):
    launcher = start(box, "sh", "-c", f"read line; exec '{simple('-static')}' hold 1")
    served_pid(box, "sh")
    print(file=launcher.stdin, flush=True)
    eventually(lambda: not box.json("ps"), "the shell to be gone")
    assert "statically linked" in launcher.stderr.readline()
    assert finish(launcher) == 0


@in_both_modes
def test_a_failed_exec_changes_nothing(box, mode):
    result = box.record(family(), "fail-to-exec", run=mode)
    [image] = processes(box, result.profile)
    assert (result.stderr, image["state"], image["live_bytes"]) == ("", "exited", 3000)


@pytest.mark.parametrize("flag, cause", [
    ("-static", "statically linked"), ("-static-pie", "statically linked"), ("-m32", "32-bit"),
])
@pytest.mark.parametrize("as_interpreter", [False, True])
def test_a_program_that_cannot_be_tracked_runs_and_gets_one_line(box, flag, cause, as_interpreter):
    script = box.folder / "script"
    script.write_text(f"#! {simple(flag)} inheritance\n")
    script.chmod(0o755)
    command = [script] if as_interpreter else [simple(flag), "inheritance"]
    result = box.heapwire("run", *command)
    assert result.stdout == box.call(*command).stdout
    assert cause in only_line(result.stderr)
    assert not list(box.folder.glob("*.pb.gz"))


def test_a_32_bit_child_hears_no_complaint_from_its_loader(box):
    result = box.record("sh", "-c", f"'{simple('-m32')}' allocate 1; true")
    assert result.stderr == ""
    [(_, problem)] = problems(processes(box, result.profile))
    assert "32-bit" in problem


def test_a_program_started_through_the_loader_is_tracked(box):
    result = box.record("/lib64/ld-linux-x86-64.so.2", simple(), "allocate", 5000)
    assert result.stderr == ""
    assert [image["live_bytes"] for image in processes(box, result.profile)] == [5000]


@needs_root
@pytest.mark.parametrize("mode", [0o4755, 0o2755])
def test_a_setuid_program_gets_one_line(box, mode):
    copy = shutil.copy(simple(), box.folder)
    os.chown(copy, NOBODY, NOBODY)
    os.chmod(copy, mode)
    assert "setuid" in only_line(box.heapwire("run", copy, "allocate", 1, 3, status=3).stderr)


def test_a_setuid_program_of_ones_own_is_tracked(box):
    copy = shutil.copy(simple(), box.folder)
    os.chmod(copy, 0o4755)
    assert box.json("info", box.record(copy, "allocate", 5000).profile)["live_bytes"] == 5000


@needs_root
def test_a_program_with_capabilities_gets_one_line(box):
    copy = shutil.copy(simple(), box.folder)
    box.call("setcap", "cap_net_raw+p", copy)
    os.chown(box.folder, NOBODY, NOBODY)
    result = box.call(copy_heapwire(box), "run", copy, "allocate", 1, user=NOBODY, group=NOBODY)
    assert "capabilities" in only_line(result.stderr)


@needs_root
@pytest.mark.parametrize("flags, status", [((), 0), (("-static",), 125)])
def test_a_child_whose_file_cannot_be_read_is_measured_or_fails_the_limit(box, flags, status):
    os.chmod(shutil.copy(simple(*flags), box.folder), 0o711)
    os.chown(box.folder, NOBODY, NOBODY)
    box.call(copy_heapwire(box), "run", "--max-peak", "1G", "sh", "-c", "./simple allocate 1; true",
             user=NOBODY, group=NOBODY, status=status)


@needs_root
def test_a_user_who_cannot_read_the_preload_hears_no_complaint(box):
    result = box.call(copy_heapwire(box), "run", "-q", "-o", "p.gz", "sh", "-c",
                      f"cd /; setpriv --reuid {NOBODY} true; true")
    assert result.stderr == ""
    [(name, problem)] = problems(processes(box, "p.gz"))
    assert name == "true" and "cannot read" in problem


@in_both_modes
@pytest.mark.parametrize("steps", [
    "user", "unmapped-user", "fork user", "user network", "user pid mount", "user chroot",
    "user pid mount network", pytest.param("chroot nobody", marks=needs_root),
])
def test_a_confined_program_and_its_child_are_tracked(box, mode, steps):
    (box.folder / "jail").mkdir()
    result = box.record(program("run/sandbox.c"), *steps.split(), run=mode)
    images = processes(box, result.profile)
    assert live_sizes(images)[-2:] == [3000, 4000] and not problems(images)
    assert len({image["pid"] for image in images}) == len(images)
    assert 1 not in {image["pid"] for image in images}


@in_both_modes
def test_a_child_with_no_way_to_the_launcher_runs_and_is_reported(box, mode):
    (box.folder / "jail").mkdir()
    command = [program("run/sandbox.c"), "user", "network", "chroot"]
    result = box.record(*command, run=mode)
    assert live_sizes(processes(box, result.profile)) == [3000]
    assert "child" in box.heapwire("info", result.profile).stdout
    box.record(*command, run=[*mode, "--max-peak", "1G"], status=125)


@pytest.mark.parametrize("way", ["seccomp-by-prctl", "seccomp-by-syscall"])
@pytest.mark.parametrize("options", [(), ("--leaks",)])
def test_exit_under_a_seccomp_filter_makes_no_call(box, way, options):
    [image] = processes(box, box.record(program("run/sandbox.c"), way, run=options).profile)
    assert (image["live_bytes"], image["peak_rss_bytes"] > 0) == (1000, True)


def test_a_program_that_only_probes_for_seccomp_is_scanned(box):
    box.record(program("run/sandbox.c"), "probe", run=["--max-leaked", "1G"])


@pytest.mark.parametrize("free", [0, 1])
def test_a_child_with_no_descriptors_runs_and_is_reported(box, free):
    box.record("sh", "-c", f"ulimit -n 30; exec '{family()}' fork-without-descriptors {free}",
               run=["--max-peak", "1G"], status=125)


def test_a_stranger_with_the_token_is_not_adopted(box):
    launcher = start(box, "sh", "-c", "echo $LD_PRELOAD; echo $HEAPWIRE_ATTACH; read line; true")
    names = ("LD_PRELOAD", "HEAPWIRE_ATTACH")
    stolen = {name: launcher.stdout.readline().strip() for name in names}
    stranger = box.start(simple(), "hold", 5000, env=stolen)
    assert stranger.stdout.readline() == "ready\n"
    assert finish(launcher) == 0
    assert [image["name"] for image in processes(box, launcher.profile)] == ["sh"]


def test_a_descendant_without_the_token_is_not_heard(box):
    script = "IFS=,; set -- $HEAPWIRE_ATTACH; HEAPWIRE_ATTACH=$1,$2,7,$4,$5,$6,$7,$8,$9"
    result = box.record("sh", "-c", f"{script}; '{simple()}' allocate 5000; true")
    assert [image["name"] for image in processes(box, result.profile)] == ["sh"]


def test_ten_thousand_children_make_a_small_profile(box):
    result = box.record(family(), "fork-many", 10000)
    assert result.stderr == ""
    images = processes(box, result.profile)
    assert len(images) < 100 and result.profile.stat().st_size < 30000
    assert sum(1 + image.get("merged", 0) for image in images) == 10001
    assert sum(image["allocated_bytes"] for image in images) == 9999 * 1000 + 900000
    assert box.json("info", result.profile)["peak_bytes"] == 900000


def test_a_crowd_of_children_is_served_past_the_soft_descriptor_limit(box):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (700, 2000))

    launcher = start(box, family(), "fork-crowd", 300, preexec_fn=limit)
    eventually(lambda: len(box.json("ps")) == 301, "all to be served")
    assert finish(launcher) == 0
    assert sum(image["allocations"] for image in processes(box, launcher.profile)) == 300
