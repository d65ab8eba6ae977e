"""The runtimes in examples/, built and used as their comments say."""

import shutil
from pathlib import Path

import pytest

from embedding import LIBRARY_FLAGS, both_ways, finish, functions, start_until_ready
from harness import ROOT, SYSTEM_PATH, eventually

EXAMPLES = ROOT / "examples"
JAVA_HOME = Path(shutil.which("javac", path=SYSTEM_PATH)).resolve().parents[1]


def build(box, name, *arguments):
    box.call("gcc", "-g", "-O2", "-Wall", "-Wextra", "-Werror", "-o", name, *arguments,
             *LIBRARY_FLAGS)
    return box.folder / name


def line_of(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def build_lua(box):
    flags = box.call("pkg-config", "--cflags", "--libs", "lua5.4").stdout.split()
    return build(box, "host", EXAMPLES / "lua/host.c", *flags)


@both_ways
def test_lua_blocks_have_lua_types_and_frames(box, launcher):
    script = EXAMPLES / "lua/sessions.lua"
    host = start_until_ready(box, *launcher, build_lua(box), script, "lua.pb.gz")
    live = box.json("top", "host", "--heap", "lua")["sites"]
    finish(host)
    for sites in live, box.json("top", "lua.pb.gz", "--heap", "lua")["sites"]:
        tokens = sites[0]
        assert (tokens["type"], tokens["live_objects"]) == ("string", 5000)
        assert functions(tokens) == ["open_session", "function"]
        assert tokens["file"].endswith("sessions.lua")
        assert tokens["line"] == line_of(script, "string.rep")


def test_lua_collects_on_request_and_agrees_with_its_own_count(box):
    (box.folder / "count.lua").write_text("""
        collectgarbage("stop")
        local function dive(depth) return depth > 0 and 1 + coroutine.wrap(dive)(depth - 1) or 0 end
        local function recurse(depth) return depth > 0 and 1 + recurse(depth - 1) or 0 end
        dive(50) recurse(5000) pcall(coroutine.wrap(error))
        setmetatable({}, {__gc = function() dive(3) end})
        local before = collectgarbage("count")
        print("ready") io.flush()
        while collectgarbage("count") >= before do end
        io.stdout:write(math.tointeger(collectgarbage("count") * 1024), "\\n"):flush()
        io.read(0)
    """)
    host = start_until_ready(box, build_lua(box), "count.lua")
    box.heapwire("chunk", "host", "HPGC")
    counted = int(host.stdout.readline())
    info = box.json("info", "host")
    assert info["live_bytes"] == pytest.approx(counted, abs=500)
    assert info["collectors"][0]["pause_ns"]["count"] == 1 and not any(info["losses"].values())
    finish(host)


def build_collector(box):
    return build(box, "collector", EXAMPLES / "collector/main.c", EXAMPLES / "collector/gc.c")


CACHE_BYTES, SETTINGS_BYTES = 2000 * (1024 + 32), 64


@both_ways
def test_the_copying_collector_is_followed_exactly(box, launcher):
    collector = start_until_ready(box, *launcher, build_collector(box))
    box.heapwire("chunk", "collector", "HPGC")
    retainers = box.json("why", "collector", "--heap", "objects")["retainers"]
    assert {row["root"]: row["retained_bytes"] for row in retainers if "root" in row} == {
        "global cache": CACHE_BYTES, "global settings": SETTINGS_BYTES}
    sites = box.json("top", "collector", "--heap", "objects")["sites"]
    assert {site["site"] for site in sites} - {"make_garbage"} == {"remember", "main"}
    (figures,) = box.json("info", "collector")["collectors"]
    assert figures["pause_ns"]["count"] == figures["resident_bytes"]["count"] > 5
    assert 8 * 2**20 < figures["resident_bytes"]["maximum"] <= 12 * 2**20
    assert finish(collector) == f"{CACHE_BYTES + SETTINGS_BYTES} bytes are live\n"


def test_the_copying_collector_samples_and_can_be_switched(box):
    collector = start_until_ready(box, build_collector(box), 1024)
    box.heapwire("sample", "collector", "--interval", "1TiB")
    box.heapwire("chunk", "collector", "HPGC")
    before = box.json("info", "collector")["allocations"]
    box.heapwire("sample", "collector", "exact")
    eventually(lambda: box.json("info", "collector")["allocations"] > before + 100)
    about, live, *_ = finish(collector).split()
    assert about == "about" and int(live) == pytest.approx(CACHE_BYTES, rel=0.1)


def test_the_jvmti_agent_serves_sampled_java_allocations(box):
    agent = build(box, "agent.so", "-shared", "-fPIC", EXAMPLES / "jvmti/agent.c",
                  f"-I{JAVA_HOME}/include", f"-I{JAVA_HOME}/include/linux")
    source = EXAMPLES / "jvmti/Orders.java"
    box.call("javac", "-d", ".", source)
    java = start_until_ready(
        box, "java", "-Xmx512m", f"-agentpath:{agent}=interval=32768,save=java.pb.gz", "Orders")

    def site(target, name):
        sites = box.json("top", target, "--by", "total")["sites"]
        return max((site for site in sites if site["site"] == name), key=lambda s: s["allocations"])

    box.heapwire("chunk", "java", "HPGC")
    eventually(lambda: site("java", "Orders.writeDraft")["live_bytes"] < 1e5, "the drafts to die")
    assert box.json("info", "java")["collectors"][0]["pause_ns"]["count"] > 0
    finish(java)

    receipts, drafts = (site("java.pb.gz", f"Orders.{n}") for n in ("keepReceipt", "writeDraft"))
    assert (receipts["type"], drafts["type"]) == ("byte[]", "long[]")
    assert functions(receipts) == ["Orders.keepReceipt", "Orders.main"]
    assert (receipts["file"], receipts["line"]) == ("Orders.java", line_of(source, "new byte"))
    assert receipts["live_bytes"] == pytest.approx(1e8, rel=0.15)
    assert drafts["allocated_bytes"] == pytest.approx(2e8, rel=0.15)
    assert box.call("java", f"-agentpath:{agent}=interval=0", "Orders", status=1).stderr.startswith(
        "agent: the interval")
