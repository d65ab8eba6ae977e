"""A runtime as its clients see it: served by its own thread, by its own loop, or by a launcher."""

import errno
import json
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from android import Network
from embedding import (
    LIBRARY, UNDER_RUN, Runtime, embedder, finish, functions, heap_rows, start_until_ready,
)
from harness import HEAPWIRE, eventually
from wire import Wire, chunk, packet, socket_of, take_string

POOL, ARENA = 3, 4
NOW, AFTER_EVERY_COLLECTION = b"\1", b"\3"

alone = pytest.mark.parametrize("place", ["thread", "loop"])


@pytest.fixture(params=["thread", "loop", "run"])
def runtime(box, request):
    under_run = request.param == "run"
    return Runtime(box, request.param, launcher=UNDER_RUN if under_run else [])


def connect(box, runtime):
    return Wire(socket_of(box, runtime.pid))


def test_each_heap_has_its_own_row_and_report(box, runtime):
    runtime.do("keep", 10)
    runtime.do("drop", 5)
    with connect(box, runtime) as wire:
        rows = heap_rows(wire.ask("HPIF", NOW).payload)
    assert (rows[POOL], rows[ARENA]) == ((2500, 15), (7777, 1))
    sites = box.json("top", "served", "--heap", "pool")["sites"]
    assert [(site["site"], site["type"], site["live_bytes"]) for site in sites] == [
        ("drop", "Dropped", 1500), ("keep", "Kept", 1000)]
    assert sites[0]["file"].endswith("served.c") and "main" in functions(sites[0])
    finish(runtime.process)
    assert box.json("ps") == []


def test_a_client_collects_at_a_safe_point_and_hears_of_every_collection(box, runtime):
    runtime.do("keep", 10)
    runtime.do("drop", 5)
    with connect(box, runtime) as wire:
        wire.ask("HPIF", AFTER_EVERY_COLLECTION)
        wire.ask("HPSG", b"\1\0")
        assert wire.ask("HPGC").type == ""
        assert runtime.do("collections") == 1
        assert heap_rows(wire.event("HPIF"))[POOL] == (1000, 10)
        while wire.event("HPEN") != struct.pack(">I", POOL):
            pass

        runtime.do("keep", 1)
        runtime.do("drop", 5)
        runtime.do("collect")
        assert heap_rows(wire.event("HPIF"))[POOL] == (1100, 11)
    (collector,) = box.json("info", runtime.pid)["collectors"]
    assert (collector["name"], collector["pause_ns"]["count"]) == ("sweeper", 2)


def test_without_a_safe_point_the_client_gets_fail_and_the_request_is_withdrawn(box):
    runtime = Runtime(box, "loop")
    runtime.do("safe-points", 0)
    with connect(box, runtime) as wire:
        reply = wire.ask("HPGC")
        assert reply.type == "FAIL" and "safe point" in take_string(reply.payload, 4)[0]
        runtime.do("safe-points", 1)
        assert wire.ask("HPGC").type == ""
    assert runtime.do("collections") == 1


def test_the_runtime_gives_precise_roots_and_references(box, runtime):
    runtime.do("keep", 50000)
    runtime.do("drop", 7)
    leaks = box.json("leaks", runtime.pid, "--heap", "pool")
    assert (leaks["leaked_objects"], leaks["leaked_bytes"]) == (7, 2100)
    top = box.json("why", runtime.pid, "--heap", "pool")["retainers"][0]
    assert "the_list" in top["root"] and top["retained_bytes"] == 5000000
    box.heapwire("dump", runtime.pid, "--heap", "pool", "-o", "pool.hprof")
    dump = (box.folder / "pool.hprof").read_bytes()
    assert dump.startswith(b"JAVA PROFILE") and b"Kept" in dump


def test_the_runtime_hears_when_a_client_switches_its_heap(box, runtime):
    box.heapwire("sample", runtime.pid, "off", "--heap", "pool")
    eventually(lambda: runtime.do("switches") == 1)
    runtime.do("keep", 10)
    assert box.json("info", runtime.pid, "--heap", "pool")["allocations"] == 0


@alone
def test_alone_it_says_what_needs_a_launcher(box, place):
    runtime = Runtime(box, place)
    with connect(box, runtime) as wire:
        reply = wire.ask("STKL", struct.pack(">I", 1))
    assert reply.type == "FAIL" and "heapwire run" in take_string(reply.payload, 4)[0]
    assert "arena" in box.heapwire("leaks", runtime.pid, "--heap", "arena", status=1).stderr
    assert str(runtime.pid) in box.heapwire("threads", runtime.pid).stdout


def test_under_run_the_heaps_stand_beside_malloc_and_the_host_gets_no_thread(box):
    runtime = Runtime(box, "thread", launcher=UNDER_RUN)
    runtime.do("keep", 10000)
    assert runtime.do("port") == 0 and len(os.listdir(f"/proc/{runtime.pid}/task")) == 1
    assert "heapwire_" not in box.heapwire("top", runtime.pid, "--by", "total").stdout
    info = box.json("info", runtime.pid)
    heaps = {heap["name"]: heap for heap in info["heaps"]}
    assert (heaps["pool"]["backed_by"], heaps["pool"]["live_bytes"]) == ("malloc", 1000000)
    assert 0 < info["live_bytes"] == heaps["malloc"]["live_bytes"] < 1000000


@alone
def test_under_run_an_address_is_served_too(box, place):
    runtime = Runtime(box, place, "0", launcher=UNDER_RUN)
    runtime.do("keep", 3)
    port = f"127.0.0.1:{runtime.do('port')}"
    assert box.json("top", port, "--heap", "pool")["sites"][0]["site"] == "keep"
    assert "name the process" in box.heapwire("leaks", port, status=1).stderr
    assert "main" in box.heapwire("threads", runtime.pid).stdout
    runtime.do("stop")
    box.heapwire("info", port, status=1)
    assert box.json("info", runtime.pid, "--heap", "pool")["allocations"] == 3


@alone
def test_it_listens_on_tcp_and_can_be_stopped_and_started(box, place):
    runtime = Runtime(box, place, "0")
    assert runtime.do("start") == -errno.EALREADY
    with Wire(("127.0.0.1", runtime.do("port"))) as wire:
        assert wire.pid() == runtime.pid
        runtime.do("stop")
        assert wire.receive() is None
    assert box.json("ps") == []
    runtime.do("keep", 3)
    assert runtime.do("start") == 0
    assert box.json("info", f"127.0.0.1:{runtime.do('port')}", "--heap", "pool")["allocations"] == 3


def test_it_shows_in_adb(box):
    runtime = Runtime(box, "thread")
    runtime.do("keep", 3)
    network = Network(box)
    assert network.start("adb", "jdwp").stdout.readline() == f"{runtime.pid}\n"
    info = network.call(HEAPWIRE, "info", network.forward(runtime.pid), "--heap", "pool", "--json")
    assert json.loads(info.stdout)["live_bytes"] == 300


def test_a_port_in_use_or_a_bad_network_is_an_error(box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, code in (([taken.getsockname()[1]], errno.EADDRINUSE),
                                (["0", "127.0.0.1/99"], errno.EINVAL)):
            assert Runtime(box, "thread", *arguments, status=-code).do("keep", 1) == 1
    assert box.json("ps") == []


@alone
def test_clients_that_hang_up_raise_no_signal_and_our_threads_take_none(box, place):
    runtime = Runtime(box, place)
    path = socket_of(box, runtime.pid)
    for _ in range(50):
        with Wire(path) as wire:
            wire.socket.shutdown(socket.SHUT_RD)
            wire.send(packet(1, chunk("REAL")))
    box.json("top", runtime.pid)
    masks = {}
    for task in Path(f"/proc/{runtime.pid}/task").iterdir():
        fields = dict(line.split(":\t") for line in (task / "status").read_text().splitlines())
        masks[int(task.name)] = int(fields["SigBlk"], 16)
        assert not (int(fields["SigIgn"], 16) | int(fields["SigCgt"], 16)) >> signal.SIGPIPE - 1 & 1
    assert masks.pop(runtime.pid) == 0
    assert masks and all(mask >> signal.SIGTERM - 1 & 1 for mask in masks.values())
    finish(runtime.process)


def test_a_forked_child_is_served_apart_from_its_parent(box, runtime):
    runtime.do("keep", 10)
    with connect(box, runtime) as parent:
        assert runtime.do("fork") == 0
        runtime.do("stop")
        assert runtime.do("start") == 0
        runtime.do("keep", 2)
        runtime.do("drop", 1)
        with Wire(socket_of(box, runtime.served_pid())) as wire:
            assert heap_rows(wire.ask("HPIF", NOW).payload)[POOL] == (500, 3)
            eventually(lambda: wire.ask("HPGC") and runtime.do("collections"))
            assert heap_rows(wire.ask("HPIF", NOW).payload)[POOL] == (200, 2)
        assert runtime.do("quit") == 0
        assert heap_rows(parent.ask("HPIF", NOW).payload)[POOL] == (1000, 10)
    assert box.json("info", runtime.pid)["pid"] == runtime.pid


def test_the_embedded_server_keeps_a_timeline(box):
    runtime = Runtime(box, "thread")
    runtime.do("drop", 1000)
    runtime.do("collect")

    def peaks():
        dump = box.heapwire("dump", runtime.pid, "--format", "json", "-o", "-").stdout
        return [point["heap_bytes"] for point in json.loads(dump)["timeline"]]

    eventually(lambda: 300000 + 7777 in peaks(), "the peak to be charted")


def test_a_scan_does_not_count_the_ledger_twice_in_the_host(box):
    runtime = Runtime(box, "thread")
    runtime.do("keep", 500000)

    def shared_kilobytes():
        status = Path(f"/proc/{runtime.pid}/status").read_text()
        return int(status.split("RssShmem:")[1].split()[0])

    before = shared_kilobytes()
    assert box.json("leaks", runtime.pid)["leaked_objects"] == 0
    assert shared_kilobytes() < before * 1.2


def test_every_thread_of_the_library_at_work_at_once(box):
    """Most telling for a library built with ThreadSanitizer, which reports on standard error."""
    sanitizer = ["-fsanitize=thread"] * ("libtsan" in box.call("ldd", LIBRARY).stdout)
    crowded = start_until_ready(box, embedder("crowded.c", *sanitizer))
    with Wire(socket_of(box, int(crowded.target))) as wire:
        for request in ("THEN", b"\1"), ("HPIF", b"\3"), ("HPSG", b"\1\1"), ("REAE", b"\1"):
            wire.ask(*request)
        for _ in range(3):
            for request in "HPGC", "THST", "REAL", "HPDS":
                assert wire.ask(request).type != "FAIL"
            assert box.json("leaks", crowded.target)["leaked_objects"] == 0
            assert box.json("info", crowded.target)["peak_bytes"] > 0
        finish(crowded)
