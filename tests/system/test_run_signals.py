"""heapwire run between a program and its terminal, its shell or its service manager."""

import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import HEAPWIRE, PATIENCE, ROOT, eventually
from launching import (
    Terminal, finish, in_both_modes, named, only_line, processes, served_pid, simple, start,
    start_ready, state_of, stop,
)

IN_CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


def interactive_shell(box, *wrapper):
    terminal = Terminal(box, *wrapper, "bash", "--norc", "-i", env={"PS1": "prompt> "})
    terminal.expect("prompt> ")
    return terminal


@in_both_modes
def test_signals_sent_to_the_launcher_arrive_once(box, mode):
    launcher = start_ready(box, simple(), "signals", run=mode)
    for name in ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "WINCH", "RTMIN"):
        launcher.send_signal(getattr(signal, f"SIG{name}"))
        assert launcher.stdout.readline() == f"{name} 0\n"
    box.call("kill", "--queue", 77, "-s", "RTMIN", launcher.pid)
    assert launcher.stdout.readline() == "RTMIN 77\n"
    assert finish(launcher) == 0
    assert launcher.stdout.read() == ""


def children_of(launcher):
    """The program and the witness."""
    return map(int, Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split())


def signals_so_far(box, launcher):
    """A real-time signal is passed on after all that came before it."""
    box.call("kill", "--queue", 77, "-s", "RTMIN", launcher.pid)
    return [line.split()[0] for line in iter(launcher.stdout.readline, "RTMIN 77\n")]


@pytest.mark.parametrize("own_group", [(), ("own-group",)])
def test_signals_sent_to_the_group_arrive_once(box, own_group):
    launcher = start_ready(box, simple(), "signals", *own_group)
    for name in ("INT", "TERM", "HUP", "QUIT", "USR1", "CONT", "WINCH", "RTMIN"):
        for send in (os.killpg, os.kill):
            send(launcher.pid, getattr(signal, f"SIG{name}"))
            assert launcher.stdout.readline() == f"{name} 0\n"
            assert signals_so_far(box, launcher) == []
    for _ in range(50):
        os.killpg(launcher.pid, signal.SIGRTMIN)
    assert signals_so_far(box, launcher) == ["RTMIN"] * 50
    assert finish(launcher) == 0


def test_a_signal_to_each_process_of_a_service_arrives_once(box):
    launcher = start_ready(box, simple(), "signals")
    stop(launcher.pid)
    for pid in (launcher.pid, *children_of(launcher)):
        os.kill(pid, signal.SIGTERM)
    assert launcher.stdout.readline() == "TERM 0\n"
    launcher.send_signal(signal.SIGCONT)
    assert signals_so_far(box, launcher) == ["CONT"]


@pytest.mark.parametrize("search", ["pgrep heapwire", "pgrep -f heapwire.run", "pidof heapwire"])
def test_a_search_for_heapwire_does_not_find_the_witness(box, search):
    launcher = start_ready(box, simple(), "signals")
    _, witness = children_of(launcher)
    eventually(lambda: Path(f"/proc/{witness}/comm").read_text() != "heapwire\n", "its new name")
    found = box.call(*search.split()).stdout.split()
    assert str(launcher.pid) in found and str(witness) not in found


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_signals_pass_whatever_happens_to_the_witness(box, blow):
    launcher = start_ready(box, simple(), "signals")
    _, witness = children_of(launcher)
    os.kill(witness, blow)
    eventually(lambda: state_of(witness) in ("T", None), "the blow to land")
    launcher.terminate()
    assert signals_so_far(box, launcher) == ["TERM"]
    assert finish(launcher) == 0


def test_the_witness_ends_with_a_launcher_that_is_killed(box):
    launcher = start_ready(box, simple(), "signals")
    _, witness = children_of(launcher)
    launcher.kill()
    eventually(lambda: state_of(witness) in ("Z", None), "the witness to end")


def test_children_of_the_shell_that_it_replaced_are_not_its_own(box):
    script = """
        mkfifo go; (read line < go; kill $$; exec sleep 999) &
        exec "$@" 2> >(cat)"""
    launcher = box.start("bash", "-c", script, "bash", HEAPWIRE, "run", simple(), "signals")
    assert launcher.stdout.readline() == "ready\n"
    (box.folder / "go").write_text("\n")
    assert launcher.stdout.readline() == "TERM 0\n"
    assert finish(launcher) == 0
    assert not any("has ended, but" in line for line in iter(launcher.stdout.readline, "\n"))


def test_a_signal_that_the_program_sends_does_not_come_back(box):
    script = 'trap "echo got" USR1; trap "echo done; exit" USR2; kill -USR1 0 $PPID; echo ready\n'
    launcher = start(box, "sh", "-c", script + "while :; do sleep 0.01; done")
    assert [launcher.stdout.readline() for _ in range(2)] == ["got\n", "ready\n"]
    launcher.send_signal(signal.SIGUSR2)
    assert launcher.stdout.read() == "done\n"


def start_job(box, terminal, *arguments):
    """Types a run whose input is the returned file. Also returns the pids of both processes."""
    os.mkfifo(box.folder / "input")
    terminal.type(" ".join(map(str, [HEAPWIRE, "run", "-q", "-o", "p.gz", *arguments, "<input\n"])))
    writer = open(box.folder / "input", "w")
    terminal.expect("ready")
    return writer, os.tcgetpgrp(terminal.master), served_pid(box, "simple")


@in_both_modes
@pytest.mark.parametrize("own_group", ["", "own-group"])
def test_ctrl_c_arrives_once(box, mode, own_group):
    terminal = interactive_shell(box)
    writer, launcher, _ = start_job(box, terminal, *mode, simple(), "signals", own_group)
    with writer:
        terminal.type("\x03")
        terminal.expect("INT 0")
        os.kill(launcher, signal.SIGUSR1)
        assert "INT" not in terminal.expect("USR1 0")
    terminal.expect("prompt> ")
    assert box.json("info", "p.gz")["live_bytes"] == 7000


@in_both_modes
def test_ctrl_z_stops_the_job_and_fg_resumes_it(box, mode):
    terminal = interactive_shell(box)
    writer, launcher, program = start_job(box, terminal, *mode, simple(), "signals")
    with writer:
        for _ in range(2):
            terminal.type("\x1a")
            terminal.expect("Stopped")
            assert (state_of(launcher), state_of(program)) == ("T", "T")
            terminal.type("fg\n")
            terminal.expect("CONT 0")
            os.kill(launcher, signal.SIGUSR1)
            assert "CONT" not in terminal.expect("USR1 0")
    terminal.type("echo status $?\n")
    terminal.expect("status 0")
    assert box.json("info", "p.gz")["live_bytes"] == 7000


def test_continuing_only_the_program_wakes_the_launcher(box):
    terminal = interactive_shell(box)
    writer, launcher, program = start_job(box, terminal, simple(), "signals")
    with writer:
        os.kill(program, signal.SIGSTOP)
        terminal.expect("Stopped")
        os.kill(program, signal.SIGCONT)
        eventually(lambda: state_of(launcher) != "T", "the launcher to wake")
    eventually((box.folder / "p.gz").exists, "the profile")


def test_ctrl_c_that_kills_the_program_still_saves(box):
    terminal = interactive_shell(box)
    writer, _, _ = start_job(box, terminal, simple(), "hold", 5000)
    with writer:
        terminal.type("\x03")
        terminal.expect("prompt> ")
    terminal.type("echo status $?\n")
    terminal.expect("status 130")
    assert box.json("info", "p.gz")["live_bytes"] == 5000


def test_a_paused_program_is_still_served_without_a_terminal(box):
    launcher = start_ready(box, simple(), "hold", 5000)
    program = served_pid(box, "simple")
    stop(program)
    assert box.json("info", program)["live_bytes"] == 5000
    launcher.send_signal(signal.SIGCONT)
    assert finish(launcher) == 0


def test_a_hang_up_reaches_the_program_of_a_session_leader(box):
    terminal = Terminal(box, HEAPWIRE, "run", "-o", "p.gz", "sh", "-c", "echo up; exec sleep 999")
    terminal.expect("up")
    terminal.hang_up()
    assert terminal.process.wait(PATIENCE) == -signal.SIGHUP
    assert processes(box, "p.gz")


def test_a_watched_shell_keeps_its_job_control(box):
    terminal = interactive_shell(box, HEAPWIRE, "run", "-o", "p.gz")
    terminal.type(f"{simple()} signals\n")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    terminal.expect("CONT 0")
    terminal.type("\x03")
    terminal.expect("INT 0")
    terminal.type("\x04")
    terminal.expect("prompt> ")
    terminal.type("exit 3\n")
    terminal.expect("heapwire top")
    assert terminal.process.wait(PATIENCE) == 3
    assert named(processes(box, "p.gz"), "simple")[0]["live_bytes"] == 7000


def test_sigterm_saves_without_waiting_for_stragglers(box):
    launcher = start(box, "sh", "-c", f"sleep 999 & exec {simple()} hold 5000")
    assert launcher.stdout.readline() == "ready\n"
    served_pid(box, "sleep")
    launcher.terminate()
    assert launcher.wait(PATIENCE) == -signal.SIGTERM
    states = {image["name"]: image["state"] for image in processes(box, launcher.profile)}
    assert (states["simple"], states["sleep"]) == ("killed", "running")


SERVICE = """
import os, socket
assert os.environ["LISTEN_PID"] == os.environ["WATCHDOG_PID"] == str(os.getpid())
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
    manager.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
socket.socket(fileno=3).accept()[0].sendall(b"served")
"""


def test_socket_activation_and_notification_reach_the_program(box):
    listening, notify = box.folder / "listening", box.folder / "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(notify))
        manager.settimeout(PATIENCE)
        activator = box.start(
            "systemd-socket-activate", "-l", listening, "-E", "HEAPWIRE_DIR",
            "-E", f"NOTIFY_SOCKET={notify}", "sh", "-c", 'WATCHDOG_PID=$$ exec "$@"', "sh",
            HEAPWIRE, "run", "-q", sys.executable, "-c", SERVICE,
        )
        assert "Listening" in activator.stderr.readline()
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(listening))
            assert client.recv(9) == b"served"
        assert manager.recv(9) == b"READY=1"
    assert activator.wait(PATIENCE) == 0


def test_another_processs_activation_is_left_alone(box):
    assert box.record("printenv", "LISTEN_PID", env={"LISTEN_PID": "1"}).stdout == "1\n"


def test_the_example_unit_is_valid_and_its_command_runs(box):
    unit = (ROOT / "examples/heapwire-service.service").read_text().replace("\\\n", "")
    unit = unit.replace("/usr/local/bin/heapwire", str(HEAPWIRE))
    unit = unit.replace("/usr/local/bin/my-server", "/bin/true")
    (box.folder / "my.service").write_text(unit)
    assert box.call("systemd-analyze", "verify", "--man=no", "./my.service").stderr == ""
    [command] = [line[10:] for line in unit.splitlines() if line.startswith("ExecStart=")]
    box.call("sh", "-c", command, env={"STATE_DIRECTORY": str(box.folder)})
    assert list(box.folder.glob("heapwire.true.*.pb.gz"))


def test_as_pid_1_it_reaps_orphans_and_passes_sigterm_on(box):
    script = f"""
        orphan=$(sh -c 'true & echo $!')
        while [ -e /proc/$orphan ]; do sleep 0.01; done
        exec {simple()} hold 5000"""
    container = box.start(*IN_CONTAINER, HEAPWIRE, "run", "-q", "-o", "p.gz", "sh", "-c", script)
    assert container.stdout.readline() == "ready\n"
    with open(f"/proc/{container.pid}/task/{container.pid}/children") as children:
        os.kill(int(children.read().split()[0]), signal.SIGTERM)
    assert container.wait(PATIENCE) == 128 + signal.SIGTERM
    [image] = named(processes(box, "p.gz"), "simple")
    assert (image["pid"], image["live_bytes"]) == (2, 5000)


def test_a_read_only_working_folder_is_refused_before_the_start(box):
    script = 'mkdir ro; mount -t tmpfs -o ro none ro; cd ro; exec "$@"'
    command = [*IN_CONTAINER, "sh", "-c", script, "sh", HEAPWIRE, "run", "echo", "started"]
    result = box.call(*command, status=125)
    line = only_line(result.stderr)
    assert result.stdout == "" and "Read-only" in line and "--no-save" in line
