"""Files out and in: other tools read ours, we read theirs, and bad ones are explained."""

import gzip
import json
import re
import resource
import struct

import pytest

from harness import BUILD, PROGRAMS, program
from reporting import PINNED, by_site, one_line, record_sites, watch_sites, write_pprof

SAMPLE_TYPES = {
    "alloc_objects": "allocations",
    "alloc_space": "allocated_bytes",
    "inuse_objects": "live_objects",
    "inuse_space": "live_bytes",
    "peak_space": "peak_bytes",
    "temporary_objects": "temporary_allocations",
}


def go(box, *arguments, **options):
    return box.call("go", *arguments, env={"GOCACHE": str(BUILD / "go-cache")}, **options)


def pprof_top(box, profile, *options):
    """Each function's own figure, by `go tool pprof`."""
    text = go(box, "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *options, profile).stdout
    rows = re.findall(r"^ *(\d+)B? +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$", text, re.M)
    return {name: int(value) for value, name in rows if int(value)}


def folded(box, target, *options):
    text = box.heapwire("dump", target, "-o", "-", "--format", "folded", *options).stdout
    lines = [line.rsplit(" ", 1) for line in text.split("\n")[:-1]]
    assert len(dict(lines)) == len(lines)
    return {stack: int(value) for stack, value in lines}


def test_pprof_agrees_on_a_real_program(box):
    query = "create table t as select randomblob(99) from generate_series(1, 5000)"
    profile = box.record("sqlite3", ":memory:", query).profile
    info = box.json("info", profile)
    for sample_type, figure in SAMPLE_TYPES.items():
        assert sum(pprof_top(box, profile, "-sample_index", sample_type).values()) == info[figure]
    assert sum(pprof_top(box, profile).values()) == info["peak_bytes"]


def test_pprof_sees_names_labels_and_the_chosen_view(box):
    profile = box.record("sh", "-c", f"{program('reports/sites.c')}; true").profile
    pid = box.json("info", profile)["pid"]
    for focus in (f"pid={pid}", "process=sites"):
        assert pprof_top(box, profile, "-inuse_space", "-tagfocus", focus) == (
            {"xmalloc": 400000, "cache": 57000}
        )
    box.heapwire("dump", profile, "--pid", pid, "--by", "temporary", "-o", "one.pb.gz")
    assert pprof_top(box, "one.pb.gz") == {"churn": 2000, "spike": 1}
    assert len(box.json("info", "one.pb.gz")["processes"]) == 1


def test_pprof_sees_one_heap_and_we_see_them_all(box):
    profile = box.record("python3", "-c", "import mmap; m = mmap.mmap(-1, 64 << 20)").profile
    box.heapwire("dump", profile, "--heap", "MMAP", "-o", "mmap.pb.gz")
    for path, heap in ((profile, "malloc"), ("mmap.pb.gz", "mmap")):
        expected = box.json("info", profile, "--heap", heap)["allocated_bytes"]
        assert sum(pprof_top(box, path, "-alloc_space").values()) == expected
    assert box.json("info", "mmap.pb.gz") == box.json("info", profile)


def test_folded_stacks(box):
    stacks = folded(box, record_sites(box), "--by", "live")
    assert {stack.split(";main;")[1]: value for stack, value in stacks.items()} == {
        "load_users;keep_rows;xmalloc": 300000,
        "load_orders;keep_rows;xmalloc": 100000,
        "cache": 57000,
    }
    assert folded(box, PINNED, "--by", "total") == {
        "main;stock_up": 1 << 40,
        "libstock.so+0x1234;outer;inner;café;Order": 300,
    }


def test_the_json_export_spells_the_same_stacks(box):
    profile = record_sites(box)
    box.heapwire("dump", profile, "-o", "OUT.JSON")
    export = json.loads((box.folder / "OUT.JSON").read_text())
    stacks = {}
    for site in export["sites"]:
        node, names = site["node"], []
        while node:
            node, frame = export["nodes"][node]
            names += [place["function"] for place in export["frames"][frame]]
        stack = ";".join(reversed(names))
        stacks[stack] = stacks.get(stack, 0) + site["allocated_bytes"]
    assert stacks == folded(box, profile, "--by", "total")
    assert export["allocated_bytes"] == sum(stacks.values())


def test_the_alloc_file_is_the_recent_allocations_chunk(box):
    launcher = watch_sites(box, run=["--recent=100"])
    box.heapwire("dump", launcher.target, "-o", "recent.alloc")
    saved = (box.folder / "recent.alloc").read_bytes()
    assert saved == box.heapwire("chunk", launcher.target, "REAL", "--raw", text=False).stdout
    assert struct.unpack_from(">H", saved, 3) == (100,)


def decode_trace(box, path):
    """protoc's text as nested dictionaries of lists."""
    schema = ["--decode=Trace", f"-I{PROGRAMS / 'reports'}", "heapprofd.proto"]
    with open(path, "rb") as trace:
        text = box.call("protoc", *schema, stdin=trace).stdout
    opened = [{}]
    for line in map(str.strip, text.splitlines()):
        assert not line[0].isdigit(), f"unknown field: {line}"
        if line == "}":
            opened.pop()
        elif line.endswith(" {"):
            opened[-1].setdefault(line[:-2], []).append({})
            opened.append(opened[-1][line[:-2]][-1])
        else:
            key, value = line.split(": ", 1)
            opened[-1].setdefault(key, []).append(value.strip('"'))
    return opened[0]["packet"]


def live_in_trace(packets):
    """Follows the references as a reader would: each must be defined by the time it is used."""
    known, live = {}, {}
    for packet in packets:
        for table, entries in packet["interned_data"][0].items():
            known |= {(table, entry["iid"][0]): entry for entry in entries}
        for sample in packet["profile_packet"][0]["process_dumps"][0]["samples"]:
            callstack = known["callstacks", sample["callstack_id"][0]]
            frames = [known["frames", frame] for frame in callstack["frame_ids"]]
            assert all(("mappings", frame["mapping_id"][0]) in known for frame in frames)
            names = [known["function_names", frame["function_name_id"][0]] for frame in frames]
            stack = ";".join(name["str"][0] for name in names)
            assert int(sample["alloc_count"][0]) > 0
            kept = int(sample["self_allocated"][0]) - int(sample["self_freed"][0])
            live[stack] = live.get(stack, 0) + kept
    return {stack: size for stack, size in live.items() if size}


@pytest.mark.parametrize("large", [False, True])
def test_protoc_decodes_the_heapprofd_file(box, large):
    many = [([b"main", b"a%d" % (n % 50), b"b%d" % n], n + 1) for n in range(2500)]
    profile = write_pprof(box.folder / "many.pb.gz", many) if large else record_sites(box)
    box.heapwire("dump", profile, "-o", "heap.heapprofd")
    clocks, _, *packets = decode_trace(box, box.folder / "heap.heapprofd")
    assert [clock["clock_id"] for clock in clocks["clock_snapshot"][0]["clocks"]] == [["4"], ["6"]]
    assert live_in_trace(packets) == folded(box, profile, "--by", "live")
    parts = [packet["profile_packet"][0] for packet in packets]
    assert [part["continued"][0] for part in parts] == ["true"] * 2 * large + ["false"]
    assert [int(part["index"][0]) for part in parts] == list(range(len(parts)))


def test_a_go_program_s_profiles(box):
    go(box, "run", PROGRAMS / "reports/heap.go")
    report = box.json("top", "heap.pb.gz", "-n", "0")
    assert by_site(report, "live_bytes")["main.hoard"] == 500 * 8192
    assert report["live_bytes"] == sum(pprof_top(box, "heap.pb.gz").values())
    assert "no figures for peak" in report["notes"][0]
    assert "'goroutine', not a heap" in one_line(box.heapwire("top", "goroutine.pb.gz", status=1))

    box.heapwire("dump", "heap.pb.gz", "-o", "ours.pb.gz")
    assert pprof_top(box, "ours.pb.gz") == pprof_top(box, "heap.pb.gz")
    box.heapwire("report", "heap.pb.gz", "-o", "heap.html")


def profile_with_gperftools(box, *flags):
    env = {"LD_PRELOAD": "libtcmalloc.so.4", "HEAPPROFILE": "tc"}
    box.call(program("reports/sites.c", *flags), env=env)


def test_a_gperftools_profile_as_it_is_and_converted(box):
    profile_with_gperftools(box)
    subject = program("reports/sites.c")
    go(box, "tool", "pprof", "-proto", "-output=tc.pb.gz", subject, "tc.0001.heap")
    ours = record_sites(box)
    for theirs in ("tc.0001.heap", "tc.pb.gz"):
        report = box.json("diff", theirs, ours, "--filter", "cache")
        assert (report["old"]["live_bytes"], report["change"], report["sites"]) == (457000, 0, [])


def test_a_text_profile_of_a_program_at_a_fixed_address(box):
    profile_with_gperftools(box, "-no-pie")
    assert by_site(box.json("top", "tc.0001.heap", "--by", "count"), "allocations") == (
        {"churn": 2000, "keep_rows": 400, "spike": 2, "cache": 2}
    )


def test_a_text_profile_whose_code_shares_a_page_with_the_headers(box):
    (box.folder / "small.heap").write_text(
        "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x7f0000001235\n"
        "\nMAPPED_LIBRARIES:\n"
        "7f0000000000-7f0000001000 r--p 00000000 00:00 1 /gone/libsmall.so\n"
        "7f0000001000-7f0000002000 r-xp 00000000 00:00 1 /gone/libsmall.so\n"
    )
    assert by_site(box.json("top", "small.heap"), "live_bytes") == {"libsmall.so+0x1234": 8}


def test_a_text_profile_survives_new_line_ends_but_not_a_cut(box):
    profile_with_gperftools(box)
    text = (box.folder / "tc.0001.heap").read_bytes()
    (box.folder / "crlf.heap").write_bytes(text.replace(b"\n", b"\r\n"))
    assert box.json("top", "crlf.heap") == box.json("top", "tc.0001.heap")
    for cut in (text[:300], text[:-9]):
        (box.folder / "cut.heap").write_bytes(cut)
        assert "cut off" in one_line(box.heapwire("top", "cut.heap", status=1))


@pytest.mark.parametrize("interval_bits, tolerance", [(0, 0.001), (11, 0.4)])
def test_a_jemalloc_profile(box, interval_bits, tolerance):
    settings = f"prof:true,prof_final:true,prof_prefix:je,lg_prof_sample:{interval_bits}"
    env = {"LD_PRELOAD": "libjemalloc.so.2", "MALLOC_CONF": settings}
    box.call(program("reports/sites.c"), env=env)
    (profile,) = box.folder.glob("je.*.heap")
    report = box.json("top", profile)
    assert (report["name"], report["estimated"]) == ("sites", interval_bits > 0)
    rounded_up = 400 * 1024
    assert by_site(report, "live_bytes")["keep_rows"] == pytest.approx(rounded_up, rel=tolerance)
    box.heapwire("report", profile, "-o", "heap.html")


HOSTILE = [
    b"\x1b]0;title\x07\x1b[2J",
    b"two\nlines 99\rx",
    b"semi;colon",
    b"ends in 123",
    b"bad\xff\xc2\x9b",
    "turn\u202eback".encode(),
    b"%s%n",
    b"a<" * 50000,
]


def test_hostile_names_stay_text(box):
    profile = write_pprof(box.folder / "hostile.pb.gz", [([b"main", n], 10) for n in HOSTILE])
    other = write_pprof(box.folder / "other.pb.gz", [([b"main"], 1)])
    for command in (["top"], ["top", "--stacks"], ["top", "--tree"], ["diff", "--stacks", other]):
        text = box.heapwire(*command, profile, text=False).stdout.decode()
        assert text.replace("\n", "").isprintable() and "two\\x0alines" in text and "%s%n" in text
    assert set(by_site(box.json("top", profile), "live_bytes")) == (
        {name.decode(errors="replace") for name in HOSTILE}
    )

    stacks = folded(box, profile)
    assert list(stacks.values()) == [10] * len(HOSTILE)
    for stack in stacks:
        assert stack.isprintable() and stack.count(";") == 1 and not re.search(r" \d+$", stack)


def flip_middle(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 4]) + data[middle + 1:]


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:-20], "damaged or cut off"),
        (flip_middle, "damaged or cut off"),
        (lambda data: gzip.decompress(data)[:300], "damaged or cut off"),
        (lambda data: b"Shopping list\n", "not a heapwire or pprof profile"),
        (lambda data: gzip.compress(b"Shopping list\n"), "not a heapwire or pprof profile"),
        (lambda data: b"heap profile: 0: 0 [0: 0] @ heap/2\n# runtime.MemStats\n", "debug=1"),
        (lambda data: b"heap_v2/1\n@ 0x1\n t*: many\n\nMAPPED_LIBRARIES:\n", "damaged"),
        (lambda data: b"JAVA PROFILE 1.0.2\0", "HPROF"),
    ],
)
def test_a_bad_file_gets_one_line(box, change, words):
    (box.folder / "bad.pb.gz").write_bytes(change(PINNED.read_bytes()))
    for command in (["top"], ["diff", PINNED], ["dump", "-o", "out.json"]):
        message = one_line(box.heapwire(*command, "bad.pb.gz", status=1))
        assert "bad.pb.gz" in message and words in message
    assert not (box.folder / "out.json").exists()


def test_a_difference_is_not_taken_for_a_profile(box):
    profile = write_pprof(box.folder / "delta.pb.gz", [([b"main"], -5)])
    assert "negative" in one_line(box.heapwire("top", profile, status=1))


def test_a_gzip_bomb_is_refused_in_little_memory(box):
    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    member = gzip.compress(bytes(16 << 20))
    bomb = member * 190 + member[:-4] + struct.pack("<I", 2900 << 20)
    (box.folder / "bomb.pb.gz").write_bytes(bomb)
    assert "too large" in one_line(box.heapwire("top", "bomb.pb.gz", status=1, preexec_fn=confine))


def test_an_unpacked_or_piped_profile_reads_the_same(box):
    (box.folder / "plain.pb").write_bytes(gzip.decompress(PINNED.read_bytes()))
    expected = box.json("info", PINNED)
    assert box.json("info", "plain.pb") == expected
    piped = box.heapwire("dump", PINNED, "-o", "-", text=False).stdout
    assert box.json("info", "-", input=piped, text=False) == expected


def test_dump_fails_cleanly(box):
    assert "--format" in one_line(box.heapwire("dump", PINNED, "-o", "out.xyz", status=2))
    assert "-o FILE" in one_line(box.heapwire("dump", PINNED, status=2))
    assert "No such file" in one_line(box.heapwire("dump", PINNED, "-o", "a/b.json", status=1))
    assert "No space" in one_line(box.heapwire("dump", PINNED, "-o", "/dev/full", status=1))
    assert "running" in one_line(box.heapwire("dump", PINNED, "-o", "heap.hprof", status=1))
    assert not list(box.folder.glob("*.*"))


def test_no_output_replaces_the_profile_that_is_read(box):
    (box.folder / "run.pb.gz").write_bytes(PINNED.read_bytes())
    for command in (["report"], ["dump", "--format", "folded"], ["diff", PINNED]):
        refusal = box.heapwire(*command, "run.pb.gz", "-o", "./run.pb.gz", status=2)
        assert "would replace" in one_line(refusal)
    assert (box.folder / "run.pb.gz").read_bytes() == PINNED.read_bytes()
