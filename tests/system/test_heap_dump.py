"""HPROF dumps, as VisualVM's heap library and hprof-conv read them."""

import os
import signal
import struct
from collections import defaultdict

import pytest

from harness import HEAPWIRE, PROGRAMS
from scanning import finish, waiting
from wire import Wire, chunk, chunk_of, packet, socket_of, string, take_string

VISUALVM = "/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar"
HPROF_CONV = "/usr/lib/android-sdk/platform-tools/hprof-conv"
ARRAY_HEADER = 24  # what VisualVM adds to an array's size


def through_visualvm(box, dump):
    """Returns each class's (instances, bytes, largest retained size), and its kinds of root."""
    source = PROGRAMS / "graph/HeapSummary.java"
    said = box.call("java", "-XX:TieredStopAtLevel=1", "-cp", VISUALVM, source, dump).stdout
    classes, roots = {}, defaultdict(set)
    for kind, name, *rest in (line.rstrip().split("\t") for line in said.splitlines()):
        site = name.split(":")[0]
        if kind == "class":
            classes[site] = tuple(map(int, rest))
        else:
            roots[site].add(rest[0])
    return classes, roots


def dump_of(box, launcher, *options):
    box.heapwire("dump", launcher.target, "-o", "heap.hprof", *options)
    return box.folder / "heap.hprof"


def records(data):
    """Yields each record's tag and body, and checks that they fill the dump."""
    offset = data.index(0) + 1 + 4 + 8
    while offset < len(data):
        tag, _, size = struct.unpack_from(">BII", data, offset)
        offset += 9 + size
        yield tag, data[offset - size:offset]
    assert (tag, offset) == (0x2C, len(data))


@pytest.fixture
def structures(box):
    return waiting(box, "shapes.c", "structures")


def test_visualvm_finds_the_same_sizes_and_retained_sizes(box, structures):
    classes, roots = through_visualvm(box, dump_of(box, structures))
    ours = {row.get("site"): row for row in box.json("why", structures.target)["retainers"]}
    for site in ("new_table", "new_branch", "new_zig", "new_shared"):
        row = ours[site]
        assert classes[site] == (row["objects"], row["bytes"], row["retained_bytes"])
    assert classes["new_entry"] == (5000, 5000 * 16, 50 * 116)
    assert classes["new_text"] == (2, 600040 + 2 * ARRAY_HEADER, 600000 + ARRAY_HEADER)
    assert roots["new_table"] == {"JNI global"}
    assert roots["new_user"] == {"JNI global", "unknown"}  # the one that leaked
    assert "new_value" not in roots


def test_threads_are_roots(box):
    launcher = waiting(box, "held.c", "registers")
    _, roots = through_visualvm(box, dump_of(box, launcher))
    assert roots["new_block"] == {"native stack"}
    assert roots["java.lang.Thread"] == {"thread object"}


def test_each_block_has_its_stack(box, structures):
    strings, methods, traces, heap = {}, {}, {}, b""
    for tag, body in records(dump_of(box, structures).read_bytes()):
        if tag == 0x01:
            strings[body[:8]] = body[8:].decode()
        elif tag == 0x04:
            methods[body[:8]] = strings[body[8:16]]
        elif tag == 0x05:
            traces[body[:4]] = [methods[body[at:at + 8]] for at in range(12, len(body), 8)]
        elif tag == 0x1C:
            heap += body
    before_length = heap.index(struct.pack(">I", 600000 // 8))
    stack = traces[heap[before_length - 4:before_length]]
    assert stack[:4] == ["new_text", "structures", "call_deep", "play_scenario"]


def test_hprof_conv_converts_the_android_form(box, structures):
    dump = dump_of(box, structures, "--android")
    assert dump.read_bytes().startswith(b"JAVA PROFILE 1.0.3\0\0\0\0\4")
    box.call(HPROF_CONV, dump, "converted.hprof")
    classes, _ = through_visualvm(box, "converted.hprof")
    assert classes["new_table"] == (1, 800, 580800)


def test_contents_are_left_out_unless_asked_for(box, structures):
    assert b"secret-" not in dump_of(box, structures).read_bytes()
    dump = dump_of(box, structures, "--contents")
    for size in (40, 600000):
        expected = struct.pack(">IB", size, 8) + f"secret-{size}".encode().ljust(size, b"\0")
        assert expected in dump.read_bytes()
    classes, _ = through_visualvm(box, dump)
    assert classes["new_entry"][0] == 5000
    assert classes["byte[]"][0] == box.json("info", structures.target)["live_objects"]


def test_hpds_carries_the_whole_dump(box, structures):
    with Wire(socket_of(box, structures.target)) as wire:
        reply = wire.ask("HPDS")
    assert reply.type == "HPDS"
    assert list(records(reply.payload)) == list(records(dump_of(box, structures).read_bytes()))


@pytest.mark.parametrize("scenario, run, request_type, reason", [
    ("huge", [], "HPDS", "one packet"),
    ("structures", ["--sample"], "HPDS", "sampl"),
    ("structures", [], "HPDU", "never writes"),
])
def test_a_failed_dump_is_answered_as_ddmlib_expects(box, scenario, run, request_type, reason):
    launcher = waiting(box, "shapes.c", scenario, run=run)
    with Wire(socket_of(box, launcher.target)) as wire:
        payload = string(str(box.folder / "planted")) if request_type == "HPDU" else b""
        assert wire.ask(request_type, payload) == ("HPDU", b"\1")
        assert reason in take_string(wire.event("FAIL"), 4)[0]
    assert not (box.folder / "planted").exists()
    finish(launcher)


def test_a_dump_past_the_packet_limit_streams(box):
    launcher = waiting(box, "shapes.c", "huge")
    dumper = box.start(HEAPWIRE, "dump", launcher.target, "--format", "hprof", "-o-", text=False)
    size = sum(map(len, iter(lambda: dumper.stdout.read(1 << 20), b"")))
    assert dumper.wait() == 0 and 0 < size - (5 << 28) < 1 << 20
    with open(f"/proc/{launcher.pid}/status") as status:
        peak_kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak_kib < 200 << 10


def test_a_stalled_client_holds_up_neither_the_process_nor_others(box):
    launcher = waiting(box, "shapes.c", "long_list")
    with Wire(socket_of(box, launcher.target)) as wire:
        wire.send(packet(1, chunk("HPDS")))
        wire.stream.peek(1)
        assert box.json("leaks", launcher.target)["leaked_objects"] == 0
        with open(f"/proc/{launcher.target}/stat") as stat:
            assert ") t " not in stat.read()
        assert len(list(records(chunk_of(wire.receive()).payload))) > 100
    finish(launcher)


def test_a_dump_that_is_cut_off_leaves_no_file(box):
    launcher = waiting(box, "shapes.c", "huge")
    dumper = box.start(HEAPWIRE, "dump", launcher.target, "-o", "heap.hprof")

    def written():
        with open(f"/proc/{dumper.pid}/io") as counts:
            return int(counts.read().split()[3])

    while written() < 1 << 20:
        assert dumper.poll() is None
    os.killpg(launcher.pid, signal.SIGKILL)
    assert dumper.wait() == 1
    assert [path.name for path in box.folder.iterdir()] == ["sockets"]
