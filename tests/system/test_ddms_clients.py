"""Every view, as Debian's adb, ddmlib and jdb get it through `heapwire adb`."""

import json
import os
import re
import subprocess

import pytest

from android import DEVICE, JARS, JAVA, Ddmlib, Host, Network, line_of
from harness import HEAPWIRE, PROGRAMS, ROOT, SYSTEM_PATH, eventually, program

SOURCE = "ddms/views.c"
FREE, HARD, NATIVE = 0, 1, 7
RUNNING, WAITING = 1, 4


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    sources = [PROGRAMS / "ddms/Views.java", ROOT / "examples/ddmlib/RecentAllocations.java"]
    command = ["javac", "-cp", JARS, "-d", folder, *sources]
    subprocess.run(command, check=True, env={"PATH": SYSTEM_PATH})
    return folder


@pytest.fixture
def network(box):
    return Network(box)


@pytest.fixture
def ddmlib(network, classes, host):
    client = Ddmlib(network, classes)
    client.await_clients(host)
    return client


def test_adb_lists_the_device_and_its_processes(box, network):
    devices = network.call("adb", "devices", "-l").stdout
    assert re.search(f"{DEVICE} +device .*model:heapwire", devices)
    assert network.call("adb", "jdwp").stdout == ""
    tracker = network.start("adb", "track-jdwp")

    def next_list():
        return [int(pid) for pid in tracker.stdout.read(int(tracker.stdout.read(4), 16)).split()]

    assert next_list() == []
    first = Host(box)
    assert next_list() == [first.pid]
    second = Host(box)
    assert next_list() == sorted([first.pid, second.pid])
    first.end()
    assert next_list() == [second.pid]
    assert network.call("adb", "jdwp").stdout == f"{second.pid}\n"


def test_the_device_has_no_shell_files_or_port_relay(box, network):
    assert "no shell" in network.call("adb", "shell", "touch", box.folder / "made").stdout
    assert "no shell" in network.call("adb", "logcat").stdout
    assert network.call("adb", "shell", "getprop", "ro.build.version.sdk").stdout == "25\n"
    (box.folder / "secret").write_text("secret")
    for command in (
        ["pull", box.folder / "secret", box.folder / "made"],
        ["push", box.folder / "secret", box.folder / "made"],
        ["exec-out", "touch", box.folder / "made"],
        ["reverse", "tcp:7001", "tcp:7002"],
    ):
        assert network.call("adb", *command, status=None).returncode != 0
    assert not (box.folder / "made").exists()


def test_commands_work_through_a_forward(box, network, host):
    host.tell("blocks", 50000, 40)
    forward = network.forward(host.pid)
    through_adb = json.loads(network.call(HEAPWIRE, "info", forward, "--json").stdout)
    direct = box.json("info", host.pid)
    assert through_adb["pid"] == host.pid
    assert through_adb["live_bytes"] == direct["live_bytes"] >= 50000 * 40

    network.call(HEAPWIRE, "dump", forward, "-o", "heap.hprof")
    assert (box.folder / "heap.hprof").stat().st_size > 50000 * 20
    refusal = network.call(HEAPWIRE, "dump", forward, "--contents", "-o", "all.hprof", status=1)
    assert "owner" in refusal.stderr

    unknown = network.call(HEAPWIRE, "info", network.forward(host.launcher.pid), status=1)
    assert len(unknown.stderr.splitlines()) == 1


def debug(network, address):
    """Returns what jdb prints."""
    jdb = network.start("jdb", *(f"-J{flag}" for flag in JAVA[1:]), "-attach", address)
    assert any("Initializing jdb" in line for line in jdb.stdout), jdb.stderr.read()
    output, errors = jdb.communicate("threads\nthreadgroups\nsuspend\nquit\n")
    assert (jdb.returncode, errors) == (0, "")
    return output


def test_jdb_lists_the_threads_and_leaves_the_process_running(network, host):
    host.tell("worker", "parked")
    output = debug(network, network.forward(host.pid))
    assert "Group views:" in output
    assert re.search(r"\(java.lang.Thread\)(0x)?1 +views ", output)
    assert re.search(r"\(java.lang.Thread\)(0x)?2 +parked +cond. waiting", output)
    assert "'suspend' is not supported" in output
    host.end()


def test_ddmlib_follows_processes_and_reconnects(box, network, host, ddmlib):
    eventually(lambda: ddmlib.show("devices") == [[DEVICE, "heapwire"]], "the device's model")
    name, abi, _, debugger_port = ddmlib.clients()[host.pid]
    assert (name, abi) == ("views", "64-bit (x86_64)")
    eventually(lambda: ddmlib.clients()[host.pid][2], "the features")

    other = Host(box)
    ddmlib.await_clients(host, other)
    assert "Group views:" in debug(network, f"127.0.0.1:{debugger_port}")
    other.end()
    ddmlib.await_clients(host)

    network.device.terminate()
    assert network.device.wait() == 0
    ddmlib.await_clients()
    network.call("adb", "disconnect", DEVICE)
    network.start_device()
    network.connect()
    ddmlib.await_clients(host)
    assert ddmlib.show("heap", host.pid)[0] == box.json("info", host.pid)["live_bytes"]


def test_thread_view(host, ddmlib):
    def await_threads(*expected):
        eventually(lambda: ddmlib.show("threads", host.pid) == list(expected), expected)

    def await_state(thread, check):
        def states():
            return {row[0]: row[1:] for row in ddmlib.show("states", host.pid)}

        eventually(lambda: check(*states()[thread]), "the thread's state")

    await_threads([1, "views"])
    [tid] = host.tell("worker", "parked")
    await_threads([1, "views"], [2, "parked"])
    await_state(2, lambda shown, status, ticks: (shown, status) == (tid, WAITING))

    stack = ddmlib.show("stack", host.pid, 2)
    assert [frame for frame in stack if frame[0] == "views"] == [
        ["views", "park", "views.c", line_of(SOURCE, "park")],
        ["views", "work", "views.c", line_of(SOURCE, "work")],
    ]
    assert stack[0][0] == stack[-1][0] == "libc.so.6"

    host.tell("rename", "größer\U0001f600")
    await_threads([1, "views"], [2, "größer\U0001f600"])
    host.tell("wake")
    host.tell("join")
    await_threads([1, "views"])

    host.tell("spinner", "busy")
    await_threads([1, "views"], [3, "busy"])
    await_state(3, lambda shown, status, ticks: status == RUNNING and ticks > 0)


def test_heap_views(box, host, ddmlib):
    host.tell("blocks", 1, 5000000)
    host.tell("blocks", 321, 1234)
    host.tell("comb", 30, 2000)
    info = box.json("info", host.pid)

    live_bytes, live_objects, stretches = ddmlib.show("heap", host.pid)
    assert (live_bytes, live_objects) == (info["live_bytes"], info["live_objects"])
    shapes = [tuple(shape) for _, *shape in stretches]
    assert (5000000, HARD, NATIVE) in shapes
    # Two blocks and the header between them, then a freed block with a header on either side.
    assert shapes.count((2 * 2000 + 16, HARD, NATIVE)) >= 9
    assert shapes.count((2000 + 2 * 16, FREE, 0)) == 9
    used = sum(size for size, solidity, _ in shapes if solidity == HARD)
    assert live_bytes <= used <= live_bytes + 32 * live_objects

    total, libraries, groups = ddmlib.show("native", host.pid)
    assert total == sum(size * count for size, count, _ in groups) == live_bytes
    [(count, addresses)] = [(count, stack) for size, count, stack in groups if size == 1234]
    assert count == 321
    [(path, start, _)] = [row for row in libraries if row[1] <= addresses[0] < row[2]]
    assert os.path.samefile(path, program(SOURCE))
    named = box.call("addr2line", "-fe", path, hex(addresses[0] - start))
    function, place = named.stdout.split()[:2]
    assert function == "make_blocks"
    assert place.endswith(f"views.c:{line_of(SOURCE, 'make_blocks')}")

    size = ddmlib.show("hprof", host.pid, box.folder / "ddmlib.hprof")
    dump = (box.folder / "ddmlib.hprof").read_bytes()
    assert size > 321 * 20 and dump.startswith(b"JAVA PROFILE 1.0.") and b"make_blocks" in dump


def test_allocation_tracker_uses_the_thread_view_s_ids(host, ddmlib):
    host.tell("spinner", "never-allocates")
    host.tell("worker", "late")
    threads = eventually(lambda: (rows := ddmlib.show("threads", host.pid))[2:] and rows)
    [late] = [thread for thread, name in threads if name == "late"]
    ddmlib.show("track", host.pid)
    host.tell("wake")
    host.tell("blocks", 1, 888)

    records = ddmlib.show("allocations", host.pid)
    assert [record[:3] for record in records] == [[888, 1, "malloc"]] + 3 * [[777, late, "malloc"]]
    assert records[1][3][0] == ["views", "make_blocks", "views.c", line_of(SOURCE, "make_blocks")]
    assert ddmlib.show("threads", host.pid) == threads


def test_the_example_client(network, classes, host):
    example = network.start(*JAVA, "-cp", f"{JARS}:{classes}", "RecentAllocations", host.pid)
    eventually(lambda: host.tell("blocks", 1, 4321) or example.poll() is not None)
    assert example.returncode == 0, example.stderr.read()
    assert re.search(r"4321 bytes at views.make_blocks\(views.c:\d+\)", example.stdout.read())
