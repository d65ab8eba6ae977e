"""heapwire run when the program, heapwire itself or the machine fails."""

import os
import random
import signal
import socket
import struct
import time
import urllib.request

import pytest

from harness import HEAPWIRE, PATIENCE, eventually, program
from launching import (
    family, finish, live_sizes, named, only_line, processes, served_pid, simple, start,
    start_ready, stop,
)

CHURN_THREADS, CHURN_SIZE = 3, 1000
SHALLOW = ("--depth", "1")  # naming the frames of libc would take most of the time


def test_hundreds_of_kills_each_leave_a_profile_off_by_one_operation_a_thread(box):
    chance = random.Random(1)
    for _ in range(200):
        launcher = start(box, simple(), "churn", "counters", run=SHALLOW)
        pid = int(launcher.stdout.readline())
        time.sleep(chance.random() / 200)
        os.kill(pid, signal.SIGKILL)
        assert launcher.communicate(timeout=PATIENCE) == ("", "")
        assert launcher.returncode == -signal.SIGKILL
        done = sum(struct.unpack(f"{CHURN_THREADS}Q", (box.folder / "counters").read_bytes()))
        info = box.json("info", launcher.profile)
        tls_blocks = CHURN_THREADS - 1
        assert 0 <= info["allocations"] - tls_blocks - done <= CHURN_THREADS
        assert 0 <= info["allocated_bytes"] // CHURN_SIZE - done <= CHURN_THREADS
        assert info["live_objects"] - tls_blocks <= CHURN_THREADS
        launcher.profile.unlink()


def test_kills_during_start_up_leave_a_profile_or_a_line(box):
    chance = random.Random(2)
    for _ in range(40):
        launcher = start(box, simple(), "hold", 5000, run=SHALLOW)
        with open(f"/proc/{launcher.pid}/task/{launcher.pid}/children", "rb") as children:
            while not (pid := os.pread(children.fileno(), 20, 0)):
                assert launcher.poll() is None
        time.sleep(chance.random() / 1000)
        os.kill(int(pid.split()[0]), signal.SIGKILL)
        complaint = launcher.communicate(timeout=PATIENCE)[1]
        assert launcher.returncode == -signal.SIGKILL
        if complaint:
            assert "cannot track" in only_line(complaint)
        else:
            assert box.json("info", launcher.profile)["live_bytes"] in (0, 5000)
            launcher.profile.unlink()


@pytest.mark.parametrize("options", [(), ("--leaks",)])
def test_the_program_outlives_a_killed_launcher(box, options):
    launcher = start(box, family(), "daemonise", run=options)
    served_pid(box, "family")
    launcher.stdout.readline()
    launcher.kill()
    launcher.wait(PATIENCE)
    assert launcher.communicate(timeout=PATIENCE) == ("still alive\n", "")

    assert box.json("ps") == []
    box.record("true")
    assert not list((box.folder / "sockets").iterdir())


def test_a_stopped_launcher_delays_nobody_and_catches_up(box):
    launcher = start(box, "sh", "-c", f"echo ready; read go; {family()} fork-many 100; echo done")
    assert launcher.stdout.readline() == "ready\n"
    stop(launcher.pid)
    print(file=launcher.stdin, flush=True)
    assert launcher.stdout.readline() == "done\n"
    launcher.send_signal(signal.SIGCONT)
    assert finish(launcher) == 0
    images = named(processes(box, launcher.profile), "family")
    assert sum(image["allocations"] for image in images) == 100


def test_a_launcher_that_fell_behind_says_so(box):
    script = f"echo ready; read go; {family()} fork-many 100; echo done"
    launcher = box.start("prlimit", "--nofile=64:", HEAPWIRE, "run", "-q", "--max-peak", "1G",
                         "sh", "-c", script)
    assert launcher.stdout.readline() == "ready\n"
    stop(launcher.pid)
    print(file=launcher.stdin, flush=True)
    assert launcher.stdout.readline() == "done\n"
    launcher.send_signal(signal.SIGCONT)
    assert finish(launcher) == 125
    assert "fell behind" in launcher.stderr.read()


def test_no_ledger_goes_to_whoever_takes_the_name_of_a_dead_launcher(box):
    launcher = start(box, "sh", "-c", f"echo $HEAPWIRE_ATTACH; read go; {simple()} allocate 1")
    name = launcher.stdout.readline().split(",")[-2]
    launcher.kill()
    launcher.wait(PATIENCE)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as impostor:
        impostor.bind("\0" + name)
        impostor.listen()
        assert launcher.communicate("\n", timeout=PATIENCE) == ("", "")
        impostor.settimeout(PATIENCE)
        with impostor.accept()[0] as connection:
            assert socket.recv_fds(connection, 999, 1)[:2] == (b"", [])


def test_junk_on_the_attach_socket_changes_nothing(box):
    launcher = start(box, "sh", "-c", f"echo $HEAPWIRE_ATTACH; read go; {simple()} allocate 5000")
    name = launcher.stdout.readline().split(",")[-2]
    for junk in (b"x", bytes(152), bytes(9999), None):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
            stranger.connect("\0" + name)
            if junk:
                socket.send_fds(stranger, [junk], [0, 1, 2])
                assert stranger.recv(1) == b""
    assert finish(launcher) == 0
    assert live_sizes(named(processes(box, launcher.profile), "simple")) == [5000]


def test_a_full_disk_sends_the_profile_to_the_temporary_folder(box):
    script = 'mkdir small; mount -t tmpfs -o size=64k none small; "$@"; s=$?; ls -A small; exit $s'
    result = box.call(
        "unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh",
        HEAPWIRE, "run", "-q", "-o", "small/p.gz",
        "sh", "-c", "cat /dev/zero >small/filler 2>&-; :",
        env={"TMPDIR": str(box.folder)}, status=125,
    )
    assert result.stdout == "filler\n"
    [rescued] = box.folder.glob("heapwire.sh.*.pb.gz")
    line = only_line(result.stderr)
    assert "No space" in line and str(rescued) in line
    assert named(processes(box, rescued), "cat")


def test_periodic_saves_resume_when_their_folder_is_back(box):
    saves = box.folder / "saves"
    saves.mkdir()
    launcher = box.start(HEAPWIRE, "run", "-q", "-o", saves, "--save-every", "20ms",
                         simple(), "hold", 5000)
    eventually(lambda: list(saves.glob("*.pb.gz")), "the first save")
    saves.rename("%s-old" % saves)
    assert "will try again" in launcher.stderr.readline()
    saves.mkdir()
    eventually(lambda: list(saves.glob("*.pb.gz")), "another save")
    assert finish(launcher) == 0


def test_too_few_descriptors_to_start_with(box):
    outcomes = set()
    for limit in range(4, 64, 3):
        result = box.call("prlimit", f"--nofile={limit}", HEAPWIRE, "run", "-q", "-o", "p.gz",
                          "--max-peak", "1G", simple(), "hold", 5000, status=None)
        outcomes.add(result.returncode)
        if result.returncode == 0:
            assert box.json("info", "p.gz")["live_bytes"] == 5000
        else:
            assert "ulimit -n" in only_line(result.stderr)
    assert outcomes == {0, 125}


def test_more_children_than_descriptors_are_listed_as_untracked(box):
    launcher = box.start("prlimit", "--nofile=128", HEAPWIRE, "run", "-q", "-o", "p.gz",
                         family(), "fork-crowd", 60)
    assert launcher.stdout.read(60) == "." * 60
    assert finish(launcher) == 0
    images = processes(box, "p.gz")
    assert len(images) == 61
    assert all("ulimit -n" in image["problem"] for image in images if image.get("problem"))


def test_each_of_the_launchers_allocations_can_fail(box):
    failing = program("run/fail_allocation.c", "-shared", "-fPIC")
    marker, profile = box.folder / "FAILED", box.folder / "p.gz"
    for number in range(1, 100000):
        result = box.heapwire(
            "run", "-q", "-o", profile, *SHALLOW, "--max-leaked", "3000", simple(), "leak", 3000,
            env={"LD_PRELOAD": str(failing), "FAIL_AT": str(number)}, status=None,
        )
        assert result.returncode in (0, 125), (number, result.stderr)
        if result.returncode == 0:
            assert box.json("leaks", profile, status=None)["leaked_bytes"] == 3000, number
        else:
            assert result.stderr, number
        profile.unlink(missing_ok=True)
        if not marker.exists():
            break
        marker.unlink()
    assert number > 50 and result.returncode == 0


def test_a_program_killed_while_it_waits_for_its_scan(box):
    launcher = start_ready(box, simple(), "hold", 5000, run=["--max-leaked", "0"])
    pid = served_pid(box, "simple")
    stop(launcher.pid)
    launcher.stdin.close()
    with open(f"/proc/{pid}/status") as status:
        eventually(lambda: b"SigBlk:\tffff" in os.pread(status.fileno(), 9999, 0), "the wait")
    os.kill(pid, signal.SIGKILL)
    launcher.send_signal(signal.SIGCONT)
    assert launcher.wait(PATIENCE) == -signal.SIGKILL
    assert box.json("info", launcher.profile)["live_bytes"] == 5000


def test_every_thread_of_the_launcher_at_work_at_once(box):
    """Meant for a launcher built with ThreadSanitizer, which reports on standard error."""
    # libevent takes an HTTP connection out of its epoll set after closing it, when the worker may
    # have reused the number. The worker's files are in no such set.
    (box.folder / "harmless").write_text("race:epoll_ctl\n")
    script = f"while [ ! -e done ]; do {family()} fork-many 20; {simple()} leak 10; done"
    options = ["--http", "0", "--leaks", "--recent", "--save-every", "30ms", "--keep", "2"]
    launcher = start(box, "sh", "-c", f"({script}) & exec {simple()} churn counters", run=options,
                     env={"TSAN_OPTIONS": "suppressions=harmless"})
    page = launcher.stderr.readline().split()[-1]
    pid = int(launcher.stdout.readline())
    eventually(lambda: pid in [row["pid"] for row in box.json("ps")], "it to be served")
    for _ in range(3):
        for command in ("info", "top", "allocs", "threads", "why"):
            box.heapwire(command, pid)
        for path in ("", "metrics", "debug/pprof/heap"):
            with urllib.request.urlopen(page + path, timeout=PATIENCE) as reply:
                assert reply.read()
    (box.folder / "done").touch()
    os.kill(pid, signal.SIGKILL)
    output, reports = launcher.communicate(timeout=PATIENCE)
    assert not output and not reports, reports
    assert launcher.returncode == -signal.SIGKILL
