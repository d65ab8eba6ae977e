"""info, top, allocs, threads and diff, on programs whose figures are known."""

import json
import re
import subprocess

import pytest

from harness import HEAPWIRE, program
from reporting import PINNED, Terminal, by_site, one_line, record_sites, step, watch_sites

TOTALS = {
    "allocations": 2404,
    "allocated_bytes": 5505008,
    "live_objects": 402,
    "live_bytes": 457000,
    "peak_bytes": 5457008,
}


def test_info_gives_the_totals(box):
    profile = record_sites(box)
    info = box.json("info", profile)
    assert {key: info[key] for key in TOTALS} == TOTALS
    assert (info["name"], info["status"], info["estimated"]) == ("sites", 0, False)
    assert info["peak_rss_bytes"] > 0 and info["samples"] == 0 and not info["notes"]
    text = box.heapwire("info", profile).stdout
    assert re.search(r"Peak heap +5\.20 MiB", text)
    assert re.search(r"Live at exit +446 KiB +in 402 objects", text)


def test_info_shows_all_that_the_pinned_profile_holds(box):
    text = " ".join(box.heapwire("info", PINNED).stdout.split())
    for expected in (
        "shop (pid 4242), exited after 201 ns; malloc heap (estimates)",
        "give or take 101 B",
        "Leaked 230 B in 228 objects; suppressed: 112 B",
        "Samples: 106 taken, 107 freed",
        "malloc, inside mmap (estimates)",
        "232 B 114.9% stacks",
        "Collector young: 233 collections",
        "Pause: mean 1 ns, minimum 235 ns, maximum 236 ns under 8 ns 237 #",
        "Peak resident size: mean 1 B, minimum 240 B, maximum 241 B under 16 B 242 #",
        "lower bounds",
        "after the fork",
        "3 processes of this name are merged",
        "no room to record: 207.",
        "it is linked statically",
    ):
        assert expected in text


def test_info_explains_a_running_process_s_resident_size(box):
    info = box.json("info", watch_sites(box).target)
    assert info["state"] == "running" and info["temporary_allocations"] >= 2000
    assert sum(row["bytes"] for row in info["residency"]) == info["rss_bytes"] > 0


def test_estimates_are_called_so_in_every_report(box):
    profile = record_sites(box, run=["--sample=4K", "--recent"])
    for command in (["info"], ["top"], ["threads"], ["allocs"], ["diff", profile]):
        assert "Figures are estimates" in box.heapwire(*command, profile).stdout
    assert box.json("top", profile)["estimated"]
    assert "Figures are estimates" in box.heapwire("dump", profile, "-o", "out.folded").stderr


def test_an_unused_heap_is_not_a_silent_zero(box):
    profile = box.record("true").profile
    for command in ("info", "top"):
        assert "No allocation has been seen" in box.heapwire(command, profile).stdout


@pytest.mark.parametrize(
    "measure, figure, expected",
    [
        ("live", "live_bytes", {"keep_rows": 400000, "cache": 57000}),
        ("PEAK ", "peak_bytes", {"spike": 5000008, "keep_rows": 400000, "cache": 57000}),
        ("count", "allocations", {"churn": 2000, "keep_rows": 400, "spike": 2, "cache": 2}),
        ("temporary", "temporary_allocations", {"churn": 2000, "spike": 1}),
    ],
)
def test_top_ranks_sites(box, measure, figure, expected):
    ranked = by_site(box.json("top", record_sites(box), "--by", measure), figure)
    assert list(ranked.items()) == list(expected.items())


def test_top_says_what_it_left_out(box):
    profile = record_sites(box)
    text = box.heapwire("top", profile, "-n", "1").stdout
    assert re.search(r"4\.77 MiB +91\.6% .* spike \(sites\.c:\d+\)\nand 446 KiB in 4 more", text)
    assert box.json("top", profile, "-n", "1")["omitted"] == 4


def test_top_with_stacks_a_filter_and_a_tree(box):
    profile = record_sites(box)
    rows = box.json("top", profile, "--by", "live", "--stacks")["sites"]
    assert [frame["function"] for frame in rows[1]["stack"][:4]] == (
        ["xmalloc", "keep_rows", "load_orders", "main"]
    )
    filtered = box.json("top", profile, "--filter", "LOAD_users")
    assert by_site(filtered, "live_bytes") == {"keep_rows": 300000}
    assert "No stack that contains 'absent'" in box.heapwire("top", profile, "-f", "absent").stdout

    tree = box.json("top", profile, "--by", "live", "--tree", "--depth", "2", "-n", "1")["tree"]
    assert [(row["depth"], row["function"], row["live_bytes"]) for row in tree] == [
        (0, "keep_rows", 400000),
        (1, "load_users", 300000),
        (1, "load_orders", 100000),
    ]
    assert re.search(r"293 KiB .* \+ load_users", box.heapwire("top", profile, "--tree").stdout)


@pytest.mark.parametrize(
    "source, flags, site",
    [
        ("containers.cc", ["-O0"], "shop::fill_index"),
        ("containers.cc", [], "shop::fill_index"),
        ("collections.rs", [], "collections::fill_index"),
    ],
)
def test_sites_lie_outside_the_standard_library(box, source, flags, site):
    profile = box.record(program(f"reports/{source}", *flags)).profile
    counts = by_site(box.json("top", profile, "--by", "count"), "allocations")
    assert sum(count for name, count in counts.items() if name.startswith(site)) >= 10000
    stacks = box.heapwire("top", profile, "--stacks").stdout
    assert max(map(len, stacks.splitlines())) < 250


def test_what_the_c_library_allocates_is_its_caller_s(box):
    profile = box.record(program("reports/library_calls.c", "-D_FORTIFY_SOURCE=2")).profile
    sites = by_site(box.json("top", profile, "--by", "count"), "allocations")
    assert set(sites) == {"format_title", "read_header", "list_folder"}


def test_a_cut_stack_is_not_named_after_the_cut(box):
    report = box.json("top", record_sites(box, run=["--depth", "1"]), "--by", "live")
    assert report["sites"][0]["site"] == "xmalloc"


def test_the_summary_and_top_say_how_to_get_source_lines(box):
    hint = "For source lines in sites, build it with -g"
    assert hint in box.heapwire("run", "-o", "bare.pb.gz", program("reports/sites.c", "-s")).stderr
    assert hint in box.heapwire("top", "bare.pb.gz").stdout
    assert "source lines" not in box.heapwire("top", record_sites(box)).stdout


def test_the_summary_and_top_point_to_other_heaps(box):
    script = "import mmap; m = mmap.mmap(-1, 640 << 20)"
    summary = box.heapwire("run", "-o", "maps.pb.gz", "python3", "-c", script).stderr
    for text in (summary, box.heapwire("top", "maps.pb.gz").stdout):
        assert re.search(r"--heap\): mmap, peak 64\d MiB", text)
    assert "--heap): malloc, peak" in box.heapwire("top", PINNED, "--heap", "pool").stdout


def test_the_largest_process_is_shown_and_the_others_are_named(box):
    profile = box.record("sh", "-c", f"{program('reports/sites.c')}; true").profile
    info = box.json("info", profile)
    (shell,) = (row["pid"] for row in info["processes"] if row["name"] == "sh")
    assert info["name"] == "sites"
    assert re.search(rf"--pid.*\n.*\n +{shell} .* sh,", box.heapwire("top", profile).stdout)
    assert box.json("top", profile, "--pid", shell)["name"] == "sh"
    assert f"{shell} (sh)" in one_line(box.heapwire("top", profile, "--pid", "1", status=1))
    assert "only malloc" in one_line(box.heapwire("top", profile, "--heap", "pool", status=1))


def test_watch_follows_a_process_to_its_end(box):
    launcher = watch_sites(box)
    watcher = box.start(HEAPWIRE, "top", launcher.target, "--watch=20ms", "--json")
    assert "grow" not in by_site(json.loads(watcher.stdout.readline()), "live_bytes")
    step(launcher)
    while by_site(json.loads(watcher.stdout.readline()), "live_bytes").get("grow") != 4096:
        pass
    launcher.stdin.close()
    watcher.stdout.read()
    assert watcher.wait() == 0, watcher.stderr.read()


def test_watch_redraws_a_terminal_and_marks_growth(box):
    launcher = watch_sites(box)
    terminal = Terminal(box, "top", launcher.target, "--watch=20ms")
    terminal.read(until="keep_rows")
    step(launcher)
    assert terminal.read(until="+4.00 KiB").count("\033[H\033[J") >= 2


def test_allocs_lists_the_newest_first(box):
    profile = record_sites(box, run=["--recent=2002"])
    report = box.json("allocs", profile, "-n", "0")
    assert [row["size"] for row in report["allocations"]] == [24] * 2000 + [8, 5000000]
    assert re.search(r"24 +1 +malloc +churn", box.heapwire("allocs", profile).stdout)
    assert "run --recent" in one_line(box.heapwire("allocs", record_sites(box), status=1))


def test_allocs_of_one_heap(box):
    assert box.json("allocs", PINNED, "--heap", "malloc")["allocations"][0]["size"] == 214
    assert box.json("allocs", PINNED, "--heap", "pool")["allocations"] == []


def test_allocs_records_for_a_moment_and_switches_back(box):
    launcher = watch_sites(box)
    box.start("yes", stdout=launcher.stdin)
    box.start("cat", stdin=launcher.stdout, stdout=subprocess.DEVNULL)
    while not (rows := box.json("allocs", launcher.target, "--for", "20ms")["allocations"]):
        pass
    assert {row["site"] for row in rows} <= {"churn", "grow"}
    assert box.heapwire("chunk", launcher.target, "REAQ", "--raw").stdout == "\0"


def test_allocs_reads_the_garbage_lists(box):
    launcher = watch_sites(box)
    refusal = box.heapwire("allocs", launcher.target, "--list", "recent-garbage", status=1)
    assert "--recent-garbage N" in one_line(refusal)
    box.heapwire("sample", launcher.target, "--recent-garbage=5", "--frequent-garbage=50")
    step(launcher)
    recent = box.json("allocs", launcher.target, "--list", "recent-garbage")["allocations"]
    assert [(row["site"], row["size"]) for row in recent] == [("churn", 24)] * 5
    frequent = box.heapwire("allocs", launcher.target, "--list", "frequent-garbage").stdout
    assert re.search(r"50 +100\.0% .* churn", frequent)


def test_threads_have_stacks_totals_and_harmless_names(box):
    launcher = watch_sites(box)
    main, idle = box.json("threads", launcher.target)["threads"]
    assert main["tid"] == int(launcher.target) and main["allocations"] >= 2404
    assert (idle["name"], idle["allocated_bytes"]) == ("idle\033[31m", 77)
    assert "idle" in [frame["function"] for frame in idle["stack"]]
    text = box.heapwire("threads", launcher.target).stdout
    assert "idle\\x1b[31m" in text and "\033" not in text and "main (sites.c" in text
    assert not box.json("threads", launcher.target, "--no-stacks")["threads"][0]["stack"]


def test_diff_matches_sites_across_a_rebuild(box):
    old, new = record_sites(box), record_sites(box, "-DGROWTH=3")
    report = box.json("diff", old, new)
    assert (report["by"], report["change"]) == ("peak", 14000)
    (site,) = report["sites"]
    assert (site["site"], site["old"], site["new"], site["line"]) == ("cache", 57000, 71000, 504)
    backwards = box.heapwire("diff", new, old).stdout
    assert re.search(r"-13\.7 KiB +69\.3 KiB +55\.7 KiB +cache", backwards)
    assert "No site changed" in box.heapwire("diff", old, old).stdout


def test_diff_of_a_file_and_a_running_process(box):
    launcher = watch_sites(box)
    box.heapwire("dump", launcher.target, "-o", "before.pb.gz")
    step(launcher)
    step(launcher)
    assert by_site(box.json("diff", "before.pb.gz", "sites"), "change") == {"grow": 8192}
    box.heapwire("diff", "before.pb.gz", "sites", "-o", "diff.html")
    assert "<html" in (box.folder / "diff.html").read_text()


def test_diff_compares_the_same_program_on_both_sides(box):
    small = program("reports/containers.cc")
    old = box.record("sh", "-c", f"{program('reports/sites.c')}; {small}; true").profile
    report = box.json("diff", old, box.record(small).profile)
    assert (report["old"]["name"], report["sites"]) == ("containers", [])


def test_the_summary_of_a_run_suggests_commands_that_work(box):
    name = "it's a run.pb.gz"
    summary = box.heapwire("run", "-o", name, program("reports/sites.c")).stderr
    assert re.search(r"Peak heap +5\.20 MiB", summary) and "spike (sites.c:" in summary
    commands = re.findall(r"^  heapwire (.*)", summary, re.MULTILINE)
    assert len(commands) == 2
    for command in commands:
        box.call("sh", "-c", f"{HEAPWIRE} {command}")
