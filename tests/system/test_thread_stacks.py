"""Reading stacks with ptrace: what it finds, and that the program notices nothing."""

import os
import select
import signal
import struct
from pathlib import Path

import pytest

from android import Host
from harness import PATIENCE, eventually, program
from wire import Wire, socket_of, take_string


def stack_of(wire, thread):
    """The (module, function) of each frame, or the reason why there are none."""
    reply = wire.ask("STKL", struct.pack(">I", thread))
    if reply.type == "FAIL":
        return take_string(reply.payload, 4)[0]
    frames, offset = [], 12
    while offset < len(reply.payload):
        module, offset = take_string(reply.payload, offset)
        function, offset = take_string(reply.payload, offset)
        offset = take_string(reply.payload, offset)[1] + 4
        frames.append((module, function))
    assert reply.payload[:12] == struct.pack(">III", 0, thread, len(frames))
    return frames


def own_functions(frames):
    return [function for module, function in frames if module == "views"]


def status_of(pid, field):
    """The field's value for each thread."""
    lines = [
        line
        for task in Path(f"/proc/{pid}/task").iterdir()
        for line in (task / "status").read_text().splitlines()
    ]
    return {line.split()[1] for line in lines if line.startswith(field + ":")}


def test_a_stack_leads_through_a_signal_handler(host, wire):
    host.tell("handler", "signalled")
    assert own_functions(stack_of(wire, 2)) == ["park", "park_in_handler", "take_signal"]


def test_a_deep_stack_keeps_its_innermost_frames(host, wire):
    host.tell("recurser", "deep")
    frames = stack_of(wire, 2)
    assert own_functions(frames)[:400] == ["park"] + 399 * ["descend"]
    assert frames[-1][1] == "[truncated]"


def test_a_running_thread_is_unwound_from_anywhere(host, wire):
    host.tell("spinner", "busy")

    def caught_in_vdso():
        frames = stack_of(wire, 2)
        assert own_functions(frames)[-1] == "spin", frames
        return frames[0][0] == "[vdso]"

    eventually(lambda: sum(caught_in_vdso() for _ in range(50)), "a stop in the kernel's module")


def test_stacks_outlast_the_main_thread(host, wire):
    host.tell("worker", "parked")
    host.tell("abandon")
    eventually(lambda: "Z" in status_of(host.pid, "State"), "the main thread to leave")
    assert own_functions(stack_of(wire, 2)) == ["park", "work"]
    assert "no thread" in stack_of(wire, 1)


def test_stops_lose_no_signal_and_interrupt_no_call(box):
    launcher = box.watch(program("ddms/undisturbed.c"), run=["--no-save"])
    assert launcher.stdout.readline() == "ready\n"
    with Wire(socket_of(box, launcher.target)) as wire:
        for _ in range(100):
            for thread in range(1, 9):
                assert isinstance(frames := stack_of(wire, thread), list) or "no thread" in frames
    for _ in range(5):
        box.heapwire("threads", launcher.target)
        box.heapwire("leaks", launcher.target)
    output, _ = launcher.communicate(timeout=PATIENCE)
    assert (output, launcher.returncode) == ("0 calls returned, 0 signals lost, some sent\n", 42)


def test_frequent_stops_neither_put_off_a_timeout_for_ever_nor_cut_it_short(host, wire):
    print("timeout 500", file=host.launcher.stdin, flush=True)

    def timed_out():
        stack_of(wire, 1)
        return select.select([host.launcher.stdout], [], [], 0)[0]

    eventually(timed_out, "the timeout")
    assert int(host.launcher.stdout.readline()) >= 500


def test_a_stopped_job_stays_stopped(host, wire):
    host.tell("worker", "parked")
    os.kill(host.pid, signal.SIGSTOP)
    eventually(lambda: status_of(host.pid, "State") == {"T"}, "the job to stop")
    assert own_functions(stack_of(wire, 2)) == ["park", "work"]
    eventually(lambda: status_of(host.pid, "State") == {"T"}, "the job to be stopped again")
    assert status_of(host.pid, "TracerPid") == {"0"}
    os.kill(host.pid, signal.SIGCONT)
    host.end()


@pytest.mark.parametrize("attempt", range(5))
def test_a_death_during_a_stop_reaches_the_launcher(box, host, wire, attempt):
    host.tell("spinner", "busy")
    request = struct.pack(">IIBH4sII", 23, 1, 0, 0xC701, b"STKL", 4, 1 + attempt % 2)
    wire.send(request * 1000)
    for _ in range(10 + attempt):
        wire.receive()
    os.kill(host.pid, signal.SIGKILL)
    while wire.receive():
        pass
    assert host.launcher.wait(PATIENCE) == -signal.SIGKILL


def check_denial(box, host, reason):
    host.tell("blocks", 10, 1000)
    with Wire(socket_of(box, host.pid)) as wire:
        assert reason in stack_of(wire, 1)
        assert wire.ask("THST").payload[2:4] == b"\0\1"
        assert wire.ask("NHGT").type == "NHGT"
    assert reason in box.heapwire("leaks", host.pid, status=1).stderr
    listing = box.heapwire("threads", host.pid)
    assert "views" in listing.stdout and reason in listing.stdout + listing.stderr
    assert box.json("info", host.pid)["live_bytes"] >= 10000


def test_a_debugger_denies_stacks_only(box, host):
    [debugger] = host.tell("debugger")
    check_denial(box, host, f"a debugger (process {debugger}) is attached")


def test_a_process_that_is_not_dumpable_denies_stacks_only(box):
    unprivileged = ["setpriv", "--bounding-set=-sys_ptrace"] if os.geteuid() == 0 else []
    host = Host(box, around=unprivileged)
    host.tell("undumpable")
    check_denial(box, host, "non-dumpable")


def test_a_seccomp_filter_denies_stacks_only(box):
    check_denial(box, Host(box, around=[program("ddms/without_ptrace.c")]), "seccomp")
