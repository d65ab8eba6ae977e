"""The views on a bare socket: what ddmlib never asks for, or would not notice."""

import struct

import pytest

from android import Host
from embedding import UNDER_RUN, Runtime
from harness import eventually
from wire import Wire, socket_of, take_string

MERGED, PER_OBJECT = b"\1\0", b"\1\1"
FREE, OBJECT, NATIVE = 0x00, 0x01, 0x39
LARGEST = 2**31 - 1


def collect(wire):
    """Returns the events that a collection causes."""
    wire.events.clear()
    assert wire.ask("HPGC").type == ""
    wire.ask("MPRQ")
    return wire.events


def stretches(events, heap_id=1):
    """The (address, size, state) of everything that a map shows of one heap."""
    found = []
    for segment in events[1:-1]:
        heap, unit, address, offset, units = struct.unpack_from(">IBIII", segment.payload)
        assert offset == 0 and units * unit <= LARGEST
        assert not found or address >= sum(found[-1][:2])
        end, size = address + units * unit, 0
        for state, length in struct.iter_unpack("BB", segment.payload[17:]):
            size += (length + 1) * unit
            if not state & 0x80:
                found.append((address, size, state, heap))
                address, size = address + size, 0
        assert address == end < 2**32
    return [stretch[:3] for stretch in found if stretch[3] == heap_id]


def native_records(wire):
    """Maps each size to its number of blocks."""
    payload = wire.ask("NHGT").payload
    maps, records, record, _, depth = struct.unpack_from("<5Q", payload, 8)
    assert record == (2 + depth) * 8 and len(payload) == 48 + maps + records
    counts = {}
    for offset in range(48 + maps, len(payload), record):
        size, count = struct.unpack_from("<2Q", payload, offset)
        counts[size] = counts.get(size, 0) + count
    return counts


@pytest.mark.parametrize("kind", ["HP", "NH"])
def test_the_map_keeps_each_block_s_size_and_distance(host, wire, kind):
    addresses = sorted(host.tell("comb", 60000, 41))
    wire.ask(kind + "SG", PER_OBJECT)
    events = collect(wire)
    kinds = [event.type for event in events]
    assert len(kinds) > 3 and kinds == [kind + "ST", *[kind + "SG"] * (len(kinds) - 2), kind + "EN"]

    shown = [address for address, size, state in stretches(events) if (size, state) == (48, NATIVE)]
    assert [a - shown[0] for a in shown] == [a - addresses[0] for a in addresses]


def test_a_collection_sends_each_session_what_it_asked_for(box, host, wire):
    host.tell("comb", 30, 2000)
    with Wire(socket_of(box, host.pid)) as other:
        other.ask("NHSG", MERGED)
        assert collect(wire) == []
        other.event("NHEN")
        assert {event.type for event in other.events} == {"NHST", "NHSG"}
        other.ask("NHSG", b"\0\0")
        assert collect(other) == []
    assert wire.ask("HPSG", b"\2\0").type == wire.ask("HPSG", b"\1").type == "FAIL"


@pytest.mark.parametrize("place", ["thread", "run"])
def test_a_runtime_s_heaps_share_one_map_and_malloc_has_the_native_one(box, place):
    runtime = Runtime(box, place, launcher=UNDER_RUN if place == "run" else [])
    runtime.do("keep", 10)
    with Wire(socket_of(box, runtime.pid)) as wire:
        wire.ask("HPSG", PER_OBJECT)
        events = collect(wire)
        used = [
            [size for _, size, state in stretches(events, heap) if state == OBJECT]
            for heap in (1, 3, 4)
        ]
        assert used == [[], 10 * [104], [7784]]

        wire.ask("HPSG", b"\0\0")
        wire.ask("NHSG", MERGED)
        assert bool(stretches(collect(wire))) == (place == "run")
        assert wire.ask("NHGT").type == ("NHGT" if place == "run" else "FAIL")


def test_huge_blocks_are_clamped(host, wire):
    host.tell("blocks", 1, 3 << 30)
    wire.ask("HPSG", PER_OBJECT)
    assert max(size for _, size, _ in stretches(collect(wire))) == 1 << 30
    assert native_records(wire)[LARGEST] == 1

    host.tell("blocks", 5, 1 << 30)
    assert sum(size for _, size, _ in stretches(collect(wire))) > 3 << 30


def test_samples_are_scaled_in_the_native_heap_and_claim_no_free_space(box):
    host = Host(box, run=["--sample=4096"])
    host.tell("blocks", 200000, 100)
    with Wire(socket_of(box, host.pid)) as wire:
        assert native_records(wire)[100] == pytest.approx(200000, rel=0.1)
        wire.ask("HPSG", PER_OBJECT)
        assert {state for _, _, state in stretches(collect(wire))} == {NATIVE}


def thread_ids(wire):
    payload = wire.ask("THST").payload
    assert payload[:4] == struct.pack(">BBH", 4, 18, (len(payload) - 4) // 18)
    return {tid: thread for thread, _, tid, *_ in struct.iter_unpack(">IBIIIB", payload[4:])}


def test_threads_are_announced_before_they_are_listed(host, wire):
    assert thread_ids(wire) == {host.pid: 1} and wire.events == []
    wire.ask("THEN", b"\1")
    [tid] = host.tell("worker", "parked")
    assert thread_ids(wire) == {host.pid: 1, tid: 2}
    announced = [event.payload[:4] for event in wire.events if event.type == "THCR"]
    assert announced == [b"\0\0\0\1", b"\0\0\0\2"]

    wire.ask("THEN", b"\0")
    wire.events.clear()
    host.tell("wake")
    host.tell("join")
    eventually(lambda: thread_ids(wire) == {host.pid: 1})
    assert wire.events == []
    for gone in (0, 2, 40000):
        assert "no thread" in take_string(wire.ask("STKL", struct.pack(">I", gone)).payload, 4)[0]


def test_threads_in_another_pid_namespace_keep_their_totals(box):
    host = Host(box, inside=["unshare", "-rpf"])
    [inner_tid] = host.tell("worker", "parked")
    host.tell("wake")
    threads = {thread["name"]: thread for thread in box.json("threads", host.pid)["threads"]}
    assert set(threads) == {"views", "parked"} and threads["views"]["tid"] == host.pid
    assert threads["parked"]["tid"] != inner_tid
    assert threads["parked"]["allocated_bytes"] == 3 * 777


def test_plain_commands_are_answered_or_refused(host, wire):
    main_thread, stranger = struct.pack(">Q", 1), struct.pack(">Q", 77)
    assert wire.command(0x0107).data == struct.pack(">5I", *[8] * 5)
    assert wire.command(0x0104).data == struct.pack(">IQ", 1, 1)
    assert wire.command(0x0B01, main_thread).data == b"\0\0\0\5views"
    for code, data, error in [
        (0x0B06, main_thread, 13),
        (0x0B01, stranger, 10),
        (0x0C01, main_thread, 11),
        (0x0901, stranger, 20),
        (0x0B01, b"\0", 103),
        (0x0108, b"", 99),
        (0x010A, b"\0\0\0\1", 99),
        (0xC702, b"", 99),
        (0x0106, b"", 0),
    ]:
        assert wire.command(code, data)[2:] == (error, b"")
    assert wire.pid() == host.pid
