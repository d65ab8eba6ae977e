"""The commands against a VM that has only DDM's standard chunks, and Android's habits."""

import socket
import struct
import threading

import pytest

from wire import HANDSHAKE, Wire, chunk, chunk_of, packet, string

INT_MAX = 2**31 - 1
HPROF = b"JAVA PROFILE 1.0.3\0" + bytes(range(256)) * 1000


def recent_allocations():
    """Three records, with room for fields that a later Android might add."""
    classes = ["[B", "Lcom/example/Cache;", "[[Ljava/lang/String;"]
    tables = [classes, ["put", "grow"], ["Cache.java"]]
    put, grow = struct.pack(">HHHhx", 1, 0, 0, 42), struct.pack(">HHHhx", 1, 1, 0, -2)
    records = [(4096, 0, [grow, put]), (24, 2, [put]), (1024, 0, [grow, put])]
    body = b"".join(
        struct.pack(">IHHBxx", size, 7, kind, len(frames)) + b"".join(frames)
        for size, kind, frames in records
    )
    header = struct.pack(">BBBHIHHHx", 16, 11, 9, len(records), 16 + len(body), *map(len, tables))
    return header + body + b"".join(string(name) for table in tables for name in table)


def hello():
    vm, name = "Dalvik v2.1.0", "com.example.app"
    return struct.pack(">IIII", 1, 4321, len(vm), len(name)) + (vm + name).encode("utf-16-be")


class AndroidVM:
    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.asked = []
        self.recording = False
        frame = string("com.example.Main") + string("loop") + string("Main.java") + b"\0\0\0\x09"
        self.replies = {
            "HELO": hello(),
            "FEAT": b"\0\0\0\1" + string("hprof-heap-dump-streaming"),
            "REAL": recent_allocations(),
            "THST": struct.pack(">BBHIBIIIB", 4, 18, 1, 7, 1, 4330, 5, 6, 0),
            "STKL": struct.pack(">III", 0, 7, 1) + frame,
        }
        self.events_before = {
            "THEN": chunk("THCR", b"\0\0\0\7" + string("RenderThread")),
            "HPDS": chunk("HPDS", HPROF),
        }
        heap = struct.pack(">IIQBIIII", 1, 1, 0, 1, INT_MAX, INT_MAX, INT_MAX, 5000)
        self.events_after = {"HELO": chunk("WAIT", b"\0"), "HPIF": chunk("HPIF", heap)}
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        try:
            while True:
                with Wire(self.listener.accept()[0], greet=False) as wire:
                    self.talk(wire)
        except OSError:
            pass

    def talk(self, wire):
        assert wire.read(len(HANDSHAKE)) == HANDSHAKE
        wire.send(HANDSHAKE)
        for request in iter(wire.receive, None):
            kind, payload = chunk_of(request)
            self.asked.append((kind, payload))
            if kind == "REAE":
                self.recording = payload == b"\1"
            reply = (self.replies | {"REAQ": bytes([self.recording])}).get(kind)
            before, after = self.events_before.get(kind), self.events_after.get(kind)
            wire.send(
                (packet(1, before) if before else b"")
                + packet(request.id, chunk(kind, reply) if reply else b"", code=0, is_reply=True)
                + (packet(2, after) if after else b"")
            )


@pytest.fixture
def vm():
    vm = AndroidVM()
    yield vm
    vm.listener.shutdown(socket.SHUT_RDWR)
    vm.listener.close()
    assert not [kind for kind, _ in vm.asked if kind.startswith("HW")]


def test_info_marks_the_figures_as_a_lower_bound(box, vm):
    info = box.json("info", vm.address)
    assert (info["pid"], info["name"]) == (4321, "com.example.app")
    assert (info["live_bytes"], info["live_objects"]) == (INT_MAX, 5000)
    assert "lower bound" in box.heapwire("info", vm.address).stdout


def test_allocs_records_for_a_moment_and_switches_back(box, vm):
    text = box.heapwire("allocs", vm.address, "--for", "1ms").stdout
    assert text.index("byte[]") < text.index("java.lang.String[][]") < text.rindex("byte[]")
    assert "com.example.Cache.put (Cache.java:42)" in text
    assert [payload for kind, payload in vm.asked if kind == "REAE"] == [b"\1", b"\0"]


def test_allocs_leaves_recording_on_if_it_was(box, vm):
    vm.recording = True
    assert "Cache.grow" in box.heapwire("allocs", vm.address).stdout
    assert "REAE" not in dict(vm.asked)


def test_top_adds_up_the_recent_allocations(box, vm):
    assert "REAE" in box.heapwire("top", vm.address).stdout
    vm.recording = True
    first = box.json("top", vm.address)["sites"][0]
    assert (first["site"], first["type"]) == ("com.example.Cache.grow", "byte[]")
    assert (first["allocated_bytes"], first["allocations"]) == (5120, 2)


def test_threads_have_names_and_stacks(box, vm):
    text = box.heapwire("threads", vm.address).stdout
    assert "RenderThread" in text and "4330" in text and "com.example.Main.loop" in text


def test_a_heap_dump_arrives_as_an_event(box, vm):
    box.heapwire("dump", vm.address, "-o", "heap.hprof")
    assert (box.folder / "heap.hprof").read_bytes() == HPROF

    del vm.events_before["HPDS"]
    box.heapwire("dump", vm.address, "-o", "none.hprof", status=1)
    assert not (box.folder / "none.hprof").exists()


@pytest.mark.parametrize("command", [["leaks"], ["sample", "on"], ["info", "--pid", "9"]])
def test_what_the_vm_cannot_do_gets_one_line(box, vm, command):
    result = box.heapwire(command[0], vm.address, *command[1:], status=1)
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "kind, command", [("HELO", "info"), ("REAL", "top"), ("THST", "threads"), ("STKL", "threads")]
)
def test_a_reply_that_is_cut_short_is_called_damaged(box, vm, kind, command):
    vm.recording = True
    vm.replies[kind] = vm.replies[kind][:-3]
    assert "damaged" in box.heapwire(command, vm.address, status=None).stderr
