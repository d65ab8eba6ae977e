"""Framing, sockets and targets, and the server under strain."""

import fcntl
import itertools
import os
import resource
import select
import shutil
import signal
import socket
import struct
import termios
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import HEAPWIRE, eventually, program
from puppet import Puppet, announced_port
from wire import HANDSHAKE, Wire, chunk, chunk_of, packet

LOOPBACK = "127.0.0.1"


def only_line(result):
    (line,) = result.stderr.splitlines()
    return line


def status_field(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith(name + ":")).split()[1])


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def unread_by_peer(wire):
    return struct.unpack("i", fcntl.ioctl(wire.socket, termios.TIOCOUTQ, bytes(4)))[0]


def test_framing_survives_a_split_at_any_byte(box):
    puppet = Puppet(box)
    requests = [chunk("HELO", b"\0\0\0\1"), chunk("REAL"), chunk("HPIF", b"\1")]
    stream = HANDSHAKE + b"".join(packet(7 - i, data) for i, data in enumerate(requests))
    splits = [[stream[:at], stream[at:]] for at in range(1, len(stream))]
    for pieces in [*splits, [bytes([byte]) for byte in stream]]:
        with Wire(puppet.socket, greet=False) as wire:
            for piece in pieces:
                while unread_by_peer(wire):
                    os.sched_yield()
                wire.send(piece)
            assert wire.read(len(HANDSHAKE)) == HANDSHAKE
            replies = [wire.receive() for _ in requests]
        answers = [(reply.id, chunk_of(reply).type) for reply in replies]
        assert answers == [(7, "HELO"), (6, "REAL"), (5, "HPIF")]


@pytest.mark.parametrize(
    "stream",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        b"X",
        b"JDWP-Handshak3",
        HANDSHAKE + struct.pack(">IIBH", 10, 1, 0, 0xC701),
        HANDSHAKE + struct.pack(">IIBH", 65537, 1, 0, 0xC701),
        HANDSHAKE + struct.pack(">IIBH", 0xFFFFFFFF, 1, 0, 0xC701),
    ],
)
def test_a_wrong_handshake_or_length_closes_that_connection_only(box, stream):
    puppet = Puppet(box)
    with puppet.wire() as bystander, Wire(puppet.socket, greet=False) as wire:
        wire.send(stream)
        assert wire.read(100) in (b"", HANDSHAKE)
        assert bystander.pid() == puppet.pid


def test_odd_packets_leave_the_session_usable(box):
    puppet = Puppet(box)
    with puppet.wire() as wire:
        for data in (b"", b"HE", b"HELO\0\0\0\x08\0\0\0\1", b"\0\1\2\3\0\0\0\0"):
            assert chunk_of(wire.command(0xC701, data)).type == "FAIL"
        assert wire.command(0x6363).code == 99
        assert wire.ask("REAQ", bytes(65536 - 19)).type == "REAQ"
        wire.send(packet(99, b"unasked", code=0, is_reply=True))
        assert wire.pid() == puppet.pid


def test_a_client_that_closes_its_sending_side_gets_its_answers(box):
    puppet = Puppet(box)
    with puppet.wire() as wire:
        wire.send(b"".join(packet(i, chunk("REAL")) for i in range(500)))
        wire.socket.shutdown(socket.SHUT_WR)
        assert [reply.id for reply in iter(wire.receive, None)] == list(range(500))


def test_clients_see_the_end_when_the_process_ends(box):
    puppet = Puppet(box)
    child = puppet.tell("fork 1 1")
    path = Path(puppet.served(child)["socket"])
    with Wire(path) as wire:
        os.kill(child, signal.SIGKILL)
        assert wire.receive() is None
    assert not path.exists()
    puppet.finish()
    assert not list(path.parent.glob("*.sock"))


def test_sockets_come_back_after_a_cleaner(box):
    puppet = Puppet(box)
    path = Path(puppet.socket)
    for clean in (path.unlink, lambda: shutil.rmtree(path.parent)):
        clean()
        assert puppet.served(puppet.pid)["socket"] == str(path)
        assert path.parent.stat().st_mode & 0o777 == 0o700
        with puppet.wire() as wire:
            assert wire.pid() == puppet.pid


def test_ps_lists_a_stopped_server_and_clears_away_a_killed_one(box):
    puppet = Puppet(box)
    with puppet.server_stopped():
        assert box.heapwire("ps").stdout.split()[3:5] == [str(puppet.pid), "puppet"]
    puppet.launcher.kill()
    puppet.launcher.wait()
    assert box.json("ps") == []
    assert not Path(puppet.socket).exists()
    assert box.env["HEAPWIRE_DIR"] in box.heapwire("ps").stdout


def test_the_folder_may_have_a_long_path(box):
    folder = box.folder / ("long" * 40)
    env = {"HEAPWIRE_DIR": f"{folder}/"}
    puppet = Puppet(box, env=env)
    assert Path(puppet.socket).parent == folder
    assert box.json("info", "puppet", env=env)["pid"] == puppet.pid


def test_the_folder_follows_the_usual_variables(box):
    for env, folder in [
        ({"XDG_RUNTIME_DIR": str(box.folder)}, "heapwire"),
        ({"XDG_RUNTIME_DIR": "/absent", "TMPDIR": str(box.folder)}, f"heapwire-{os.geteuid()}"),
    ]:
        puppet = Puppet(box, env=env | {"HEAPWIRE_DIR": ""})
        assert Path(puppet.socket).parent == box.folder / folder


def test_every_kind_of_target_finds_the_process(box):
    puppet = Puppet(box, "--listen", "0")
    port = puppet.announced_port()
    (box.folder / "puppet").write_text("a file with the process's name")
    for target in (
        *(puppet.pid, f" {puppet.pid}\n", puppet.launcher.pid, "puppet", "Puppet", puppet.socket),
        *(f"{LOOPBACK}:{port}", f"localhost:{port}", f":{port}"),
    ):
        assert box.json("info", target)["pid"] == puppet.pid


def test_tcp_serves_the_largest_heap_unless_a_pid_is_asked_for(box):
    puppet = Puppet(box, "--listen", "0")
    address = f"{LOOPBACK}:{puppet.announced_port()}"
    puppet.tell("hold 1 1000")
    small, large = puppet.tell("fork 1 10"), puppet.tell("fork 1 100000")
    puppet.served(small), puppet.served(large)

    assert box.json("info", address)["pid"] == large
    assert box.json("info", address, "--pid", small)["live_bytes"] == 10
    assert box.json("info", "puppet", "--pid", small)["live_bytes"] == 10
    assert "not served" in only_line(box.heapwire("info", address, "--pid", 1, status=1))
    assert f"{puppet.pid}" in only_line(box.heapwire("info", "puppet", status=1))

    os.kill(large, signal.SIGKILL)
    eventually(lambda: len(box.json("ps")) == 2, "the largest to go")
    assert box.json("info", address)["pid"] == puppet.pid


def test_a_missing_or_foreign_target_gets_one_clear_line(box):
    with socket.create_server((LOOPBACK, 0)) as other:
        address = f"{LOOPBACK}:{other.getsockname()[1]}"
        client = box.start(HEAPWIRE, "info", address)
        with other.accept()[0] as accepted:
            accepted.sendall(b"SSH-2.0-OpenSSH_9.2\r\n")
            assert "does not speak JDWP" in client.stderr.read()
        taken = box.heapwire("run", "--listen", address, "true", status=125)
        assert "in use" in only_line(taken)
    for target, cause in [
        (address, "refused"),
        (os.getpid(), "not being watched"),
        (99999999, "no process"),
        ("nothing", box.env["HEAPWIRE_DIR"]),
        ("./nothing", "No such file"),
        (f"{LOOPBACK}:99999", "65535"),
    ]:
        assert cause in only_line(box.heapwire("info", target, status=1))


def test_wait_holds_the_program_for_a_handshake_and_not_for_ps(box):
    options = ["-q", "--no-save", "--wait", "--listen", "0"]
    launcher = box.start(HEAPWIRE, "run", *options, Puppet.path())
    address = (LOOPBACK, announced_port(launcher.stderr))
    socket.create_connection(address).close()
    box.json("ps")
    assert not select.select([launcher.stdout], [], [], 0.2)[0]
    with Wire(address) as wire:
        assert wire.ask("REAQ").payload == b"\1"
        assert wire.pid() == int(launcher.stdout.readline())


def test_allocs_switches_recording_back_even_when_interrupted(box):
    puppet = Puppet(box)
    with puppet.wire() as wire:
        client = box.start(HEAPWIRE, "allocs", puppet.pid, "--for", "1h")
        eventually(lambda: wire.ask("REAQ").payload == b"\1", "recording to start")
        client.send_signal(signal.SIGINT)
        assert client.wait() == -signal.SIGINT
        assert wire.ask("REAQ").payload == b"\0"


def test_a_client_that_stops_reading_holds_one_reply_and_delays_nobody(box):
    puppet = Puppet(box, "--recent")
    puppet.tell("churn 65535 10")
    with puppet.wire() as stalled, puppet.wire() as other:
        size = len(other.ask("REAL").payload)
        assert size > 8_000_000
        before = status_field(puppet.launcher.pid, "VmRSS")
        stalled.send(b"".join(packet(i, chunk("REAL")) for i in range(1000)))
        # Were the stalled client's requests being run, these would take turns with them.
        for _ in range(20):
            assert len(other.ask("REAL").payload) == size
        assert (status_field(puppet.launcher.pid, "VmRSS") - before) * 1024 < 6 * size
        assert [stalled.receive().id for _ in range(3)] == [0, 1, 2]
        assert not puppet.finish()


def test_many_stalled_clients_are_bounded_together_and_then_dropped(box):
    puppet = Puppet(box, "--recent")
    puppet.tell("churn 65535 130")  # so that four replies use up the room
    with ExitStack() as stack:
        *stalled, reader = [stack.enter_context(puppet.wire()) for _ in range(13)]
        for wire in stalled:
            wire.send(packet(1, chunk("REAL")))
            assert wire.read(15)[11:] in (b"REAL", b"FAIL")
        assert status_field(puppet.launcher.pid, "VmRSS") < 450 * 1024
        size = eventually(lambda: max(0, len(reader.ask("REAL").payload) - 1000), "room")
        assert len(stalled[0].read(size)) < size


def test_the_loop_answers_while_the_worker_builds_large_replies(box):
    puppet = Puppet(box, "--recent")
    puppet.tell("churn 65535 20")
    with ExitStack() as stack:
        *heavy, light = [stack.enter_context(puppet.wire()) for _ in range(9)]
        # While the server is stopped, all the requests arrive at once, the light one last.
        with puppet.server_stopped():
            for wire in heavy:
                wire.send(packet(1, chunk("REAL")))
            light.send(packet(1, chunk("REAQ")))
        first_answered = select.select([wire.socket for wire in (*heavy, light)], [], [])[0]
        assert light.socket in first_answered


def test_clients_that_vanish_mid_request_leave_nothing_behind(box):
    puppet = Puppet(box, "--recent")
    puppet.tell("churn 5000 5")
    with puppet.wire() as wire:
        wire.ask("REAL")
        before = descriptors(puppet.launcher.pid)
        for kind in ["REAL", "HPDS", "THEN", "HPGC"] * 20:
            with puppet.wire() as vanishing:
                vanishing.send(packet(1, chunk(kind, b"\1")) + packet(2, chunk("HELO"))[:15])
        eventually(lambda: descriptors(puppet.launcher.pid) <= before, "the sessions to end")
        assert wire.pid() == puppet.pid
    assert not puppet.finish()


def test_a_thousand_clients_are_served_in_little_memory(box):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    puppet = Puppet(box, "--listen", "0", prefix=["prlimit", f"--nofile=1024:{hard}"])
    places = [puppet.socket, (LOOPBACK, puppet.announced_port())]
    before = status_field(puppet.launcher.pid, "VmRSS")
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(places[i % 2])) for i in range(1000)]
        for wire in wires:
            wire.ask("HPIF", b"\3")
        puppet.tell("hold 7 1")
        wires[0].ask("HPGC")
        for wire in wires:
            assert struct.unpack_from(">I", wire.event("HPIF"), 29) == (7,)
        assert status_field(puppet.launcher.pid, "VmRSS") - before < 32 * len(wires)


def test_a_crowd_is_turned_away_before_it_takes_every_descriptor(box):
    command = [HEAPWIRE, "run", "-q", "-o", "saved.pb.gz", Puppet.path()]
    puppet = Puppet(box, command=command, prefix=["prlimit", "--nofile=128:128"])
    with ExitStack() as stack:
        admitted = [stack.enter_context(puppet.wire()) for _ in range(32)]
        for _ in range(50):
            assert stack.enter_context(Wire(puppet.socket, greet=False)).read(1) == b""
        puppet.served(puppet.tell("fork 1 5"))
        puppet.tell("hold 1 77")
        assert admitted[-1].pid() == puppet.pid
        assert puppet.finish().count("turning clients away") == 1
    assert box.json("info", "saved.pb.gz")["peak_bytes"] == 77


def test_with_no_descriptor_left_a_client_waits_its_turn(box):
    puppet = Puppet(box, "--listen", "0")
    address, pid = (LOOPBACK, puppet.announced_port()), puppet.launcher.pid
    with puppet.wire() as old:
        limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        with Wire(address, greet=False) as new:
            new.send(HANDSHAKE)
            assert "must wait" in puppet.launcher.stderr.readline()
            assert old.pid() == puppet.pid
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
            assert new.read(len(HANDSHAKE)) == HANDSHAKE
            assert new.pid() == puppet.pid


def converse(wire):
    """Asks for a little of everything, and checks whatever comes before the connection ends."""
    requests = [
        ("HELO", b"\0\0\0\1", "HELO"),
        ("HPIF", b"\3", "HPIF"),
        ("HPSG", b"\1\1", ""),
        ("HPGC", b"", ""),
        ("THEN", b"\1", ""),
        ("REAL", b"", "REAL"),
        ("NHGT", b"", "NHGT"),
        ("HWPR", struct.pack(">4I", 1, 0, 0, 0), "HWPR"),
        ("HWHD", bytes(6), ""),
    ]
    for number, (kind, payload, answer) in enumerate(requests):
        wire.send(packet(number, chunk(kind, payload)))
        reply = next((found for found in iter(wire.receive, None) if found.is_reply), None)
        if not reply:
            return False
        assert reply.id == number and chunk_of(reply).type in (answer, "FAIL")
    return True


def start_failing(box, number, marker):
    """Starts a run whose allocation of this number fails, and connects unless it already has."""
    failing = program("run/fail_allocation.c", "-shared", "-fPIC")
    options = ["-q", "--no-save", "--recent", "--depth=1"]
    env = {"LD_PRELOAD": str(failing), "FAIL_AT": str(number)}
    launcher = box.start(HEAPWIRE, "run", *options, program("server/puppet.c", "-s"), env=env)
    eventually(lambda: marker.exists() or list(box.folder.glob("sockets/*.sock")))
    with suppress(OSError, StopIteration):
        if not marker.exists():
            print("hold 3 10", file=launcher.stdin, flush=True)
            assert launcher.stdout.readline() == launcher.stdout.readline()
            wire = Wire(next(box.folder.glob("sockets/*.sock")), greet=False)
            wire.send(HANDSHAKE)
            if wire.read(len(HANDSHAKE)):
                return launcher, wire
    return launcher, None


def test_each_allocation_for_a_session_can_fail(box):
    marker, failures = box.folder / "FAILED", 0
    for number in itertools.count(1):
        launcher, wire = start_failing(box, number, marker)
        if wire:
            with wire, suppress(BrokenPipeError):
                if converse(wire) and not marker.exists():
                    break
            with Wire(next(box.folder.glob("sockets/*.sock"))) as second:
                assert converse(second), number
            failures += 1
        launcher.communicate()
        assert launcher.returncode in (0, 125), number
        marker.unlink()
    assert failures > 50
