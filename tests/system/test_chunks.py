"""The chunks that the server answers, and the chunk command that scripts them."""

import struct
from pathlib import Path

import pytest

from harness import HEAPWIRE, PROGRAMS, ROOT
from puppet import Puppet
from wire import chunk, packet, take_string

SCRIPTS = [*sorted(Path(__file__).parent.glob("chunks/*.chunks")), ROOT / "examples/tour.chunks"]
DDMLIB = "/usr/share/java/com.android.tools.ddms.ddmlib.jar:/usr/share/java/guava.jar"
INT_MAX = 2**31 - 1


@pytest.fixture
def puppet(box):
    puppet = Puppet(box)
    for line in ("hold 2000 100", "drop", "hold 1000 100"):
        puppet.tell(line)
    return puppet


def script(puppet, text, status=0):
    return puppet.box.heapwire("chunk", puppet.pid, "-", input=text, status=status)


def parsed_by_ddmlib(box, payload):
    (box.folder / "real").write_bytes(payload)
    source = PROGRAMS / "server/ParseRecent.java"
    text = box.call("java", "-cp", DDMLIB, source, "print", "real").stdout
    return [line.split("|") for line in text.splitlines()]


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_script(puppet, path):
    script(puppet, path.read_text())


@pytest.mark.parametrize(
    "text, complaint",
    [
        ("HELO\n\n# note\nexpect HELO name=x\n", "line 4: expected name=x, but found name=puppet"),
        ("REAQ\nexpect REAL\n", "line 2: expected REAL, but found REAQ"),
        ("REAQ\nexpect REAQ 01\n", "line 2: this REAQ does not start with"),
        ("REAQ\nexpect REAQ colour=red\n", "line 2: this REAQ has no field 'colour'"),
        ("FEAT\nexpect FEAT feature~hprof feature~heapwire\n", "line 2: no single row"),
        ("expect HELO\n", "line 1: nothing has come"),
        ("HELO\nNOPE\nHELO\n", "line 2: NOPE failed"),
        ("HELO\nNOPE", "line 2: NOPE failed"),
        ("HPGC\nwait HPIF 20ms\n", "line 2: no HPIF event came"),
        ("HPIF 1\n", "line 1: '1' is not hex"),
        ("hello\n", "line 1: 'hello' is not a chunk type"),
    ],
)
def test_a_failing_script_names_the_line(puppet, text, complaint):
    (line,) = script(puppet, text, status=1).stderr.splitlines()
    assert complaint in line


def test_a_script_may_be_typed_loosely_and_saved_on_windows(puppet):
    text = "\ufeff  hpif\t0x01  # now\r\n\r\nEXPECT hpif Heap = 1  bytes >= 97.6K objects<1001\r\n"
    assert "bytes=100000 objects=1000" in script(puppet, text).stdout


def test_events_are_printed_while_the_script_is_awaited(box, puppet):
    client = box.start(HEAPWIRE, "chunk", puppet.pid, "-")
    client.stdin.write("THEN 01\n\n# nothing more for now\n")
    client.stdin.flush()
    assert sorted(client.stdout.readline()[:10] for _ in range(2)) == ["empty\n", "event THCR"]
    puppet.tell("thread")
    assert client.stdout.readline().startswith("event THCR thread=2")


@pytest.mark.parametrize(
    "kind, shown",
    [
        ("helo", "name=puppet"),
        ("FEAT", "feature=heapwire-1"),
        ("HPIF", "objects=1000"),
        ("REAQ", "enabled=0"),
        ("REAL", "entries=0"),
        ("MPRQ", "profiling=0"),
        ("THST", "threads=1"),
        ("STKL", "at=puppet.main(puppet.c:"),
        ("NHGT", "size=100 count=1000 stack=0x"),
        ("HPDS", 'format="JAVA PROFILE 1.0.'),
        ("HWPR", "heap=malloc live_bytes=100000"),
    ],
)
def test_a_single_chunk_is_decoded(box, puppet, kind, shown):
    assert shown in box.heapwire("chunk", puppet.pid, kind).stdout


def test_raw_gives_the_payload_and_failure_gives_status_1(box, puppet):
    assert box.heapwire("chunk", puppet.pid, "REAQ", "--raw", text=False).stdout == b"\0"
    assert box.heapwire("chunk", puppet.pid, "NOPE", status=1).stdout.startswith("FAIL message=")
    assert not box.heapwire("chunk", puppet.pid, "NOPE", "--raw", status=1).stdout
    assert "four letters" in box.heapwire("chunk", puppet.pid, "HI", status=2).stderr


def test_ddmlib_reads_the_recent_allocations(box, puppet):
    with puppet.wire() as first:
        first.ask("REAE", b"\1")
    puppet.tell("churn 70000 1")
    puppet.tell("churn 1 400")
    puppet.tell(f"hold 1 {3 << 30}")
    with puppet.wire() as second:
        second.ask("REAE", b"\1")  # which keeps the records
        huge, deep, *rest = parsed_by_ddmlib(box, second.ask("REAL").payload)

    assert huge[:4] == ["65535", str(INT_MAX), "1", "malloc"]
    assert len(deep) == 4 + 255 and deep[-1].startswith("puppet.churn(")
    assert [int(record[1]) for record in rest] == list(range(70000, 70000 - 65533, -1))
    source = (PROGRAMS / "server/puppet.c").read_text().splitlines()
    assert rest[0][4] == f"puppet.I(puppet.c:{source.index('    free(malloc(size));') + 1})"
    functions = [frame.split("(")[0] for frame in rest[-1][5:9]]
    assert functions == ["puppet.churn", "puppet.churn", "puppet.obey", "puppet.main"]


def test_the_list_is_taken_before_a_request_that_follows_it(box):
    puppet = Puppet(box, "--recent=10")
    puppet.tell("churn 25 0")
    with puppet.wire() as wire:
        requests = [chunk("REAL"), chunk("REAE", b"\0"), chunk("REAL")]
        wire.send(b"".join(packet(number, data) for number, data in enumerate(requests, 1)))
        replies = [wire.receive() for _ in range(3)]
    assert [reply.id for reply in replies] == [1, 2, 3]
    assert [struct.unpack_from(">H", replies[i].data, 8 + 3)[0] for i in (0, 2)] == [10, 0]


def test_a_clamp_is_logged_once_and_our_reports_are_exact(box):
    puppet = Puppet(box)
    puppet.tell(f"hold 2 {3 << 30}")
    for _ in range(3):
        with puppet.wire() as wire:
            figures = struct.unpack_from(">IIII", wire.ask("HPIF", b"\1").payload, 17)
            assert figures == (INT_MAX, INT_MAX, INT_MAX, 2)
    assert box.json("info", puppet.pid)["live_bytes"] == 6 << 30
    assert puppet.finish().count("HPIF") == 1


def test_a_collection_reaches_every_session_that_asked(puppet):
    with puppet.wire() as listener, puppet.wire() as collector:
        listener.ask("HPIF", b"\3")
        collector.ask("HPGC")
        assert struct.unpack_from(">I", listener.event("HPIF"), 25) == (100000,)
        collector.ask("REAQ")
        assert not collector.events


def test_a_session_follows_an_exec_and_hears_the_new_name(box, puppet):
    renamed = box.folder / "zweite \U0001f600"
    renamed.symlink_to(puppet.path())
    with puppet.wire() as wire:
        puppet.tell(f"exec {renamed}")
        assert take_string(wire.event("APNM"))[0] == renamed.name
        assert struct.unpack_from(">I", wire.ask("HPIF", b"\1").payload, 25) == (0,)
    assert [(row["pid"], row["name"]) for row in box.json("ps")] == [(puppet.pid, renamed.name)]


def test_sampling_is_switched_while_the_program_runs(box):
    puppet = Puppet(box)
    assert box.json("sample", puppet.pid)["mode"] == "exact"

    state = box.json("sample", puppet.pid, "--interval", "10 kb")
    assert (state["mode"], state["interval"], state["samples"]) == ("sampled", 10240, 0)
    puppet.tell("hold 100000 100")
    state = box.json("sample", puppet.pid)
    assert 750 < state["samples"] < 1200  # 972 are expected, give or take 31

    state = box.json("sample", puppet.pid, "OFF", "--reset")
    assert (state["mode"], state["interval"], state["samples"]) == ("off", 10240, 0)
    puppet.tell("drop")
    puppet.tell("hold 10 1000000")
    assert box.json("info", puppet.pid)["live_bytes"] == 0

    state = box.json("sample", puppet.pid, "exact", "--recent-garbage=5", "--frequent-garbage=7")
    assert (state["recent_garbage"], state["frequent_garbage"]) == (5, 7)
    puppet.tell("hold 3 11")
    assert box.json("info", puppet.pid)["live_bytes"] == 33
    assert "up to 7" in box.heapwire("sample", puppet.pid).stdout


@pytest.mark.parametrize("wrong", [["--interval=0"], ["--interval=lots"], ["maybe"]])
def test_a_bad_sampling_request_is_wrong_usage(box, wrong):
    assert len(box.heapwire("sample", "1", *wrong, status=2).stderr.splitlines()) == 1
