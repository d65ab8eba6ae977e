"""The tracker counts exactly, and leaves its host as it was."""

import re
import signal

import pytest

from embedding import LIBRARY_FLAGS
from harness import BUILD, ROOT, program
from sites import Sites, functions

ALLOCATORS = {
    "glibc": [],
    "jemalloc": ["-Wl,--no-as-needed", "-ljemalloc"],
    "tcmalloc": ["-Wl,--no-as-needed", "-ltcmalloc_minimal"],
}
# Its realloc to 0 bytes does not free, and its new aborts rather than throw.
MIMALLOC = ["-Wl,--no-as-needed", "-lmimalloc"]
SHARED = ["-shared", "-fPIC"]
MIB = 1 << 20

each_allocator = pytest.mark.parametrize("allocator", ALLOCATORS.values(), ids=ALLOCATORS)
each_mode = pytest.mark.parametrize("mode", [[], ["--sample"]], ids=["exact", "sampled"])

# Blocks of 64 KiB are sampled for certain, and so counted exactly.
each_mode_finely = pytest.mark.parametrize("mode", [[], ["--sample=1K"]], ids=["exact", "sampled"])


def entry_points(*flags):
    return program("tracker/entry_points.c", "-lm", *flags)


def unchanged(box, *command, run=(), status=0, **options):
    """Runs a command with and without heapwire, compares the output and returns the profile."""
    plain = box.call(*command, status=status, **options)
    watched = box.record(*command, run=run, status=status, **options)
    assert (watched.stdout, watched.stderr) == (plain.stdout, plain.stderr)
    return watched.profile


def losses(box, profile):
    return {name: count for name, count in box.json("info", profile)["losses"].items() if count}


def test_preload_needs_only_libc(box):
    dynamic = box.call("readelf", "-d", BUILD / ".libs/libheapwire-preload.so").stdout
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic))
    assert "libc.so.6" in needed and needed <= {"libc.so.6", "ld-linux-x86-64.so.2"}


@each_allocator
def test_each_entry_point_counts_once_at_its_requested_size(box, allocator):
    profile = unchanged(box, entry_points(*allocator), "family")
    family = Sites(box, profile).of("family")
    assert (family["allocations"], family["live_bytes"]) == (8, 11111111)
    assert losses(box, profile) == {}


def test_blocks_that_libc_allocates_are_counted(box):
    sites = Sites(box, unchanged(box, entry_points(), "through_libc"))
    live = [site["live_bytes"] for site in sites.under("through_libc")]
    assert {7, 70, 800, 120} <= set(live)


@each_allocator
def test_realloc_is_one_free_and_one_allocation(box, allocator):
    profile = unchanged(box, entry_points(*allocator), "reallocs")
    sites = Sites(box, profile)
    assert (sites.of("first_home")["allocations"], sites.of("first_home")["live_bytes"]) == (4, 111)
    assert sites.of("second_home")["live_bytes"] == 2 * MIB + 10
    assert not sites.under("failed_move")
    assert box.json("info", profile)["peak_bytes"] < 3 * MIB


@each_mode
def test_results_and_errno_are_the_allocators(box, mode):
    profile = unchanged(box, entry_points(), "errors", run=mode)
    if not mode:
        odd = Sites(box, profile).of("odd_calls")
        assert (odd["allocations"], odd["allocated_bytes"]) == (2, 0)


def test_every_measure_of_a_known_program(box):
    profile = box.record(entry_points(), "measures").profile
    sites = Sites(box, profile)
    measures = ("allocations", "allocated_bytes", "live_bytes", "peak_bytes")
    assert {
        name: [sites.of(name)[measure] for measure in (*measures, "temporary_allocations")]
        for name in ("steady", "temporaries", "spike", "afterwards")
    } == {
        "steady": [1000, 100000, 100000, 100000, 0],
        "temporaries": [5000, 270000, 0, 0, 5000],
        "spike": [2, 100 * MIB, 0, 100 * MIB, 1],
        "afterwards": [1, 7 * MIB, 7 * MIB, 0, 0],
    }
    info = box.json("info", profile)
    assert info["peak_bytes"] == 100 * MIB + 100000 > info["peak_rss_bytes"]
    assert info["temporary_allocations"] == 5001
    sizes = {row["from"]: row["count"] for row in info["heaps"][0]["sizes"]}
    assert sizes == {8: 2500, 64: 3500, 4 * MIB: 1, 32 * MIB: 2}


@each_mode
def test_sizes_beyond_32_bits(box, mode):
    info = box.json("info", box.record(entry_points(), "enormous", run=mode).profile)
    assert (info["allocated_bytes"], info["live_bytes"]) == ((15 << 30) + 3, (5 << 30) + 3)


@each_allocator
def test_mmap_heap_follows_cuts_and_leaves_out_the_allocator(box, allocator):
    profile = box.record(entry_points(*allocator), "mappings").profile
    sites = Sites(box, profile, "--heap", "mmap")
    mapped = sites.of("map_pages")
    assert (mapped["allocations"], mapped["live_objects"]) == (102, 3)
    assert mapped["live_bytes"] == (25 + 10 + 39) * 4096
    assert sites.of("regrow")["live_bytes"] == 50 * 4096
    assert box.json("info", profile, "--heap", "mmap")["live_bytes"] == 124 * 4096


@each_allocator
def test_every_cxx_operator(box, allocator):
    profile = unchanged(box, program("tracker/operators.cc", *allocator), "every_operator")
    site = Sites(box, profile).of("every_operator")
    assert (site["allocations"], site["allocated_bytes"], site["live_bytes"]) == (13, 6188, 128)
    assert losses(box, profile) == {}


@each_mode
def test_a_programs_own_operators_keep_their_calls(box, mode):
    own = program("tracker/operators.cc", "-DOWN_OPERATORS", "-Wno-sized-deallocation")
    assert box.call(own, "every_operator").stdout == "6 6\n"
    profile = unchanged(box, own, "every_operator", run=mode)
    if not mode:
        assert Sites(box, profile).of("operator new")["allocations"] >= 6


@pytest.mark.parametrize("flags", [[], ["-DOWN_OPERATORS", "-Wno-sized-deallocation"]])
def test_cxx_plugin_of_a_c_program_binds_as_it_did(box, flags):
    plugin = program("tracker/operators.cc", *SHARED, *flags)
    profile = unchanged(box, program("tracker/loading.c"), "cxx_plugin", plugin, "every_operator")
    made = [s for s in Sites(box, profile).under("every_operator") if "printf" not in str(s)]
    assert sum(site["allocations"] for site in made) == 13


@each_allocator
def test_new_handler_runs_and_bad_alloc_arrives(box, allocator):
    result = box.record(program("tracker/operators.cc", *allocator), "exhaustion")
    sites = Sites(box, result.profile)
    assert (sites.of("make_reserve")["live_bytes"], sites.of("carry_on")["live_bytes"]) == (0, 77)


def test_mimalloc(box):
    profile = unchanged(box, entry_points(*MIMALLOC), "family")
    assert Sites(box, profile).of("family")["live_bytes"] == 11111111
    profile = unchanged(box, program("tracker/operators.cc", *MIMALLOC), "every_operator")
    assert Sites(box, profile).of("every_operator")["allocations"] == 13


def test_libcxx(box):
    libcxx = ["-nodefaultlibs", "-l:libc++.so.1", "-l:libc++abi.so.1", "-lc", "-lgcc_s"]
    host = program("tracker/operators.cc", *libcxx)
    profile = unchanged(box, host, "every_operator")
    assert Sites(box, profile).of("every_operator")["allocated_bytes"] == 6188
    assert Sites(box, unchanged(box, host, "exhaustion")).of("carry_on")["live_bytes"] == 77


def test_a_built_in_malloc_is_reported(box):
    own = entry_points(ROOT / "tests/programs/tracker/bump_allocator.c")
    result = box.heapwire("run", "--no-save", "--", own, "measures")
    assert "its own malloc" in result.stderr


@pytest.mark.parametrize(
    "ending, status", [("by_exit", 0), ("by_quick_exit", 3), ("by_abort", -signal.SIGABRT)]
)
def test_allocations_before_and_after_main(box, ending, status):
    plugin = program("tracker/plugin.c", *SHARED)
    host = program("tracker/lifetime.c", "-Wl,--no-as-needed", plugin)
    sites = Sites(box, box.record(host, ending, status=status).profile)
    assert sites.of("plugin_constructor")["live_bytes"] == 1000
    assert "[incomplete]" not in sites.stacks("plugin_constructor")[0]
    early = sites.of("before_everything")
    assert (early["allocated_bytes"], early["live_bytes"]) == (1000, 1000 if status else 0)
    if not status:
        assert sites.of("plugin_destructor")["temporary_allocations"] == 1


@each_mode
def test_another_preload_that_allocates_in_dlsym_and_mmap(box, mode):
    wrapper = program("tracker/wrapper.c", *SHARED)
    script = 'LD_PRELOAD="$LD_PRELOAD $0" exec "$1" mappings'
    result = box.record("sh", "-c", script, wrapper, entry_points(), run=mode)
    assert result.stdout == "wrapped\n"
    assert Sites(box, result.profile).of("mappings")["live_bytes"] == 64 * MIB


@each_mode_finely
def test_plugins_at_the_same_address_keep_their_own_names(box, mode):
    first, second = (
        program("tracker/plugin.c", *SHARED, f"-DNAME={name}", f"-DFRAME={frame}")
        for name, frame in (("site_a", 200), ("site_b", 2000))
    )
    result = box.record(program("tracker/loading.c"), "in_turn", first, second, first, run=mode)
    assert result.stdout.split() == ["0", "0", "0"]
    sites = Sites(box, result.profile)
    for name, count in (("site_a", 2), ("site_b", 1)):
        assert sites.of(name)["allocations"] == count
        assert [stack[:4] for stack in sites.stacks(name)] == [
            [name, "plugin_allocate", "in_turn", "main"]
        ]


def test_the_library_alone_notices_a_replaced_plugin(box):
    plugins = [
        program("tracker/plugin.c", *SHARED, "-DNAME=site", f"-DFRAME={frame}")
        for frame in (200, 2000)
    ]
    box.call(program("tracker/library_alone.c", *LIBRARY_FLAGS), "in_turn", *plugins)
    sites = Sites(box, "saved.pb.gz").under("from_pool")
    assert {tuple(functions(site)[1:4]) for site in sites} == {("plugin_call", "in_turn", "main")}
    assert {site["stack"][1]["module"] for site in sites} == set(map(str, plugins))


def test_a_threads_first_record_calls_no_allocator(box):
    box.call(program("tracker/library_alone.c", *LIBRARY_FLAGS), "many_keys")


def test_a_plugin_is_found_through_its_loaders_runpath(box):
    plugin = program("tracker/plugin.c", *SHARED)
    host = program("tracker/loading.c", f"-Wl,-rpath,{plugin.parent}")
    sites = Sites(box, box.record(host, "in_turn", plugin.name).profile)
    assert "in_turn" in sites.stacks("plugin_constructor")[0]


def test_a_plugin_that_bypasses_the_hooks_is_counted_as_mismatches(box):
    plugin = program("tracker/plugin.c", *SHARED)
    profile = box.record(program("tracker/loading.c"), "deep_bind", plugin).profile
    assert losses(box, profile) == {"unknown_frees": 1, "missed_frees": 9}
    assert Sites(box, profile).of("host_block")["live_bytes"] == 500


def concurrency(*flags):
    return program("tracker/concurrency.c", *flags)


@each_allocator
def test_threads_that_free_each_others_blocks(box, allocator):
    profile = box.record(concurrency(*allocator), "hand_over").profile
    site = Sites(box, profile).of("pass_around")
    assert (site["allocations"], site["allocated_bytes"]) == (800000, 400000 * 224)
    assert (site["live_objects"], site["live_bytes"]) == (0, 0)
    assert losses(box, profile) == {}


@each_mode
def test_switching_modes_and_lists_while_threads_allocate(box, mode):
    host = box.watch(concurrency(), "hand_over_until_told", run=[*mode, "-o", "saved.pb.gz"])
    for setting in [["off"], ["--interval=300"], ["exact"], ["--interval=1M"]]:
        box.heapwire("sample", host.target, *setting)
        box.heapwire("allocs", host.target, "--limit", 1)
    host.communicate("")
    site = Sites(box, "saved.pb.gz").of("pass_around")
    assert (host.returncode, site["live_objects"], site["live_bytes"]) == (0, 0, 0)
    assert losses(box, "saved.pb.gz") == {}


def test_the_peak_of_a_thousand_threads_is_within_its_stated_bound(box):
    profile = box.record(concurrency(), "crowd").profile
    info = box.json("info", profile)
    assert Sites(box, profile).of("hold_together")["allocations"] == 1000
    assert abs(info["peak_bytes"] - 100000000) < min(info["peak_error_bytes"], MIB)


@each_mode_finely
@pytest.mark.parametrize(
    "scenario, count", [("forks", 1000), ("forks_without_handlers", 50), ("clones", 50)]
)
def test_a_forked_child_has_its_own_figures(box, mode, scenario, count):
    profile = box.record(concurrency(), scenario, count, run=mode).profile
    sites = Sites(box, profile)
    assert sites.of("inherited")["live_bytes"] == 9 * MIB
    assert not sites.under("in_child")
    children = [row for row in box.json("info", profile)["processes"] if row["forked"]]
    assert sum(1 + row["merged"] for row in children) == count
    child = Sites(box, profile, "--pid", children[0]["pid"])
    assert child.of("in_child")["live_bytes"] == 3 * MIB
    assert not child.under("inherited")


@each_mode_finely
def test_a_thread_with_2k_of_stack_left(box, mode):
    profile = box.record(concurrency("-Wl,-z,now"), "small_stack", run=mode).profile
    assert Sites(box, profile).of("nearly_full")["live_bytes"] == 3 * MIB


def test_short_threads_are_exact_and_reuse_their_records(box):
    profile = box.record(concurrency(), "short_threads", 100000).profile
    sites = Sites(box, profile)
    assert (sites.of("brief")["allocations"], sites.of("brief")["live_bytes"]) == (50000, 0)
    assert sites.of("key_destructor")["allocations"] == 150000
    assert sites.of("key_destructor")["live_bytes"] == sites.of("short_threads")["live_bytes"] == 0
    assert box.json("info", profile)["peak_rss_bytes"] < 8 * MIB


def test_malloc_and_free_in_a_signal_handler(box):
    allocator = program("tracker/bump_allocator.c", *SHARED)
    result = box.record(concurrency("-Wl,--no-as-needed", allocator), "interrupted")
    rounds, ticks = map(int, result.stdout.split())
    sites, lost = Sites(box, result.profile), losses(box, result.profile)
    site = sites.of("interrupted")
    assert (site["allocations"], site["live_bytes"]) == (rounds, 0)
    assert sites.of("on_tick")["allocations"] + lost["nested_calls"] == ticks


def interruptions(box, scenario, mode=()):
    allocator = program("tracker/bump_allocator.c", *SHARED)
    host = program("tracker/interruptions.c", "-Wl,-z,now", "-Wl,--no-as-needed", allocator)
    return box.record(host, scenario, run=mode)


@each_mode_finely
def test_a_child_forked_in_a_handler_leaves_its_parents_figures_alone(box, mode):
    result = interruptions(box, "fork_in_handler", mode)
    site = Sites(box, result.profile).of("one_block")
    assert (site["allocations"], site["live_bytes"]) == (int(result.stdout), 0)


@each_mode_finely
def test_tracking_resumes_after_a_jump_out_of_a_handler(box, mode):
    sites = Sites(box, interruptions(box, "jump_from_handler", mode).profile)
    assert sites.of("afterwards")["live_objects"] == 100


def test_a_handler_that_frees_everything_leaves_no_false_leaks(box):
    site = Sites(box, interruptions(box, "long_handler").profile).of("fill")
    assert (site["allocations"], site["live_objects"]) == (30000, 0)


def test_a_collector_maps_memory_while_a_thread_is_stopped_in_the_tracker(box):
    profile = interruptions(box, "stopped_world").profile
    assert Sites(box, profile, "--heap", "mmap").of("one_mapping")["allocations"] > 0


@each_mode_finely
def test_no_hook_is_a_cancellation_point(box, mode):
    sites = Sites(box, interruptions(box, "cancelled", mode).profile)
    assert sites.of("with_cancel_pending")["live_objects"] == 2000


def test_threads_that_map_the_addresses_that_others_gave_up(box):
    profile = box.record(concurrency(), "mappers").profile
    site = Sites(box, profile, "--heap", "mmap").of("map_and_move")
    assert (site["allocations"], site["live_bytes"]) == (80000, 4000 * 8192)


@each_mode_finely
def test_exceptions_cross_frames_that_have_allocated(box, mode):
    sites = Sites(box, unchanged(box, program("tracker/language.cc"), "exceptions", run=mode))
    assert sites.of("throw_from")["live_bytes"] == 0
    assert sites.of("after_catch")["allocations"] == 800
    assert [stack[:2] for stack in sites.stacks("after_catch")] == [["after_catch", "catcher"]]


@each_mode_finely
@pytest.mark.parametrize("in_plugin", [False, True])
def test_thread_local_destructors(box, mode, in_plugin):
    command = [program("tracker/language.cc")]
    if in_plugin:
        plugin = program("tracker/language.cc", *SHARED)
        command = [program("tracker/loading.c"), "cxx_plugin", plugin]
    site = Sites(box, unchanged(box, *command, "thread_locals", run=mode)).of("per_thread")
    assert (site["allocations"], site["live_bytes"]) == (1000, 0)


@each_mode
def test_a_built_in_malloc_keeps_the_calls_of_new_and_reallocarray(box, mode):
    own = program("tracker/language.cc", program("tracker/own_malloc.c", "-c"))
    unchanged(box, own, "built_in_malloc", run=mode)


@each_mode
def test_glibcs_debugging_malloc_still_checks(box, mode):
    debugging = {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}
    unchanged(box, entry_points(), "overrun", run=mode, env=debugging, status=-signal.SIGABRT)
    profile = unchanged(box, entry_points(), "family", run=mode, env=debugging)
    if not mode:
        assert Sites(box, profile).of("family")["live_bytes"] == 11111111


def test_a_program_run_through_the_loader(box):
    profile = unchanged(box, "/lib64/ld-linux-x86-64.so.2", entry_points(), "family")
    assert "main" in Sites(box, profile).stacks("family")[0]


def stacks(box, scenario, *arguments, flags=(), run=()):
    command = [program("tracker/stacks.c", *flags), scenario, *arguments]
    return Sites(box, box.record(*command, run=run).profile)


@each_mode
def test_allocating_under_the_loaders_locks(box, mode):
    assert stacks(box, "loader_locks", run=mode).of("leaf")["allocations"] == 900


@each_mode
@pytest.mark.parametrize("scenario", ["signals", "alternate_stack"])
def test_a_signal_handlers_stack_reaches_main(box, mode, scenario):
    sites = stacks(box, scenario, run=mode)
    for interrupted in ("interrupted_first", "interrupted_second"):
        [stack] = sites.stacks(interrupted)
        assert stack[:2] == ["leaf", "handler"] and "main" in stack


@each_mode
@pytest.mark.parametrize("scenario", ["fibers", "hand_switched"])
def test_fiber_stacks_between_guard_pages(box, mode, scenario):
    sites = stacks(box, scenario, run=mode)
    assert {tuple(stack[:3]) for stack in sites.stacks("fiber_entry")} == {
        ("leaf", "wide_frame", "fiber_entry")
    }
    assert sum(site["allocations"] for site in sites.under("fiber_entry")) == 6
    assert sum(site["allocations"] for site in sites.under("main") if site["site"] == "leaf") == 3


@each_mode
def test_memory_beyond_a_fibers_stack_may_vanish(box, mode):
    assert stacks(box, "vanishing_neighbour", run=mode).of("leaf")["allocations"] == 400


@each_mode
def test_a_thread_on_a_stack_that_the_program_supplied(box, mode):
    [stack] = stacks(box, "own_thread_stack", run=mode).stacks("leaf")
    assert stack[:3] == ["leaf", "wide_frame", "on_thread"] and "[incomplete]" not in stack


@each_mode
@pytest.mark.parametrize("limit", [f"--stack={MIB}:", "--stack=unlimited:"])
def test_a_main_stack_whose_limit_changes(box, mode, limit):
    profile = limited(box, limit, program("tracker/stacks.c"), "raised_limit", run=mode)
    [stack] = Sites(box, profile).stacks("leaf")
    assert stack[:44] == ["leaf", *["sink"] * 41, "raised_limit", "main"]


@each_mode
def test_generated_code_ends_the_stack(box, mode):
    [stack] = stacks(box, "generated_code", run=mode).stacks("leaf")
    assert (len(stack), stack[-1]) == (3, "[incomplete]")


@each_mode
def test_deep_recursion_keeps_its_innermost_frames(box, mode):
    sites = stacks(box, "deep", run=[*mode, "--depth", 100])
    assert sites.of("leaf")["allocations"] == 5002
    assert {tuple(stack) for stack in sites.stacks("leaf") if "recurse" in stack} == {
        ("leaf", *["recurse"] * 99, "[truncated]")
    }
    assert sites.stacks("after_jump")[0][:4] == ["leaf", "after_jump", "deep", "main"]


def test_a_call_that_never_returns_has_its_own_line(box):
    [site] = stacks(box, "odd_frames").under("never_returns")
    assert functions(site)[:3] == ["leaf", "never_returns", "ends_in_call"]
    source = (ROOT / "tests/programs/tracker/stacks.c").read_text().splitlines()
    assert "the last instruction" in source[site["stack"][2]["line"] - 1]


def limited(box, limit, *command, run=()):
    profile = box.folder / "limited.pb.gz"
    box.heapwire("run", "-q", "-o", profile, *run, "--", "prlimit", limit, *command)
    return profile


def test_a_full_stack_tree_keeps_totals_exact(box):
    profile = limited(box, f"--fsize={16 * MIB}", program("tracker/stacks.c"), "many_stacks", 15)
    sites = Sites(box, profile)
    assert box.json("info", profile)["live_bytes"] == 8 << 15
    cut = sites.under("[truncated]")
    assert sum(site["allocations"] for site in cut) == losses(box, profile)["cut_stacks"] > 0
    assert {len(site["stack"]) for site in cut} == {5}


def test_a_full_ledger_says_how_much_is_missing(box):
    profile = limited(box, f"--fsize={8 * MIB}", program("tracker/confined.c"), "plenty", 100000)
    missing = losses(box, profile)["no_room"]
    assert 0 < missing == 100000 - Sites(box, profile).of("new_site")["live_objects"]


@each_mode
@pytest.mark.parametrize("scenario", ["only_brk", "only_malloc_calls"])
def test_a_seccomp_filter_that_allows_only_what_malloc_needs(box, mode, scenario):
    profile = box.record(program("tracker/confined.c"), scenario, run=mode).profile
    if not mode:
        assert Sites(box, profile).of("new_site")["allocations"] in (100, 100000)


@each_mode
@pytest.mark.parametrize("limit", [f"--memlock={8 * MIB}", f"--as={24 * MIB}"])
def test_mlockall_under_the_default_limit_and_a_small_address_space(box, mode, limit):
    profile = limited(box, limit, program("tracker/confined.c"), "locked", run=mode)
    assert losses(box, profile) == {}


@each_mode
def test_the_ledger_takes_none_of_the_locked_memory_that_the_heap_needs(box, mode):
    host = program("tracker/confined.c")
    profile = limited(box, f"--memlock={8 * MIB}", host, "locked_while_growing", run=mode)
    assert losses(box, profile) == {}


@each_mode
def test_a_heap_that_fills_most_of_the_address_space_limit(box, mode):
    host = program("tracker/confined.c")
    assert losses(box, limited(box, f"--as={256 * MIB}", host, "plenty", 200000, run=mode)) == {}


def test_ten_million_live_blocks_cost_four_bytes_each(box):
    profile = box.record(program("tracker/confined.c"), "tiny_blocks", 10**7).profile
    info = box.json("info", profile)
    assert info["live_objects"] == 10**7
    assert info["peak_rss_bytes"] < (32 + 4) * 10**7 + 8 * MIB


def test_memory_and_file_do_not_grow_with_the_length_of_the_run(box):
    sizes = []
    for rounds in (10, 2000):
        profile = box.record(entry_points(), "repeated", rounds).profile
        info = box.json("info", profile)
        assert info["allocations"] >= rounds * 5000
        sizes.append((info["peak_rss_bytes"], profile.stat().st_size))
    assert sizes[1][0] < sizes[0][0] + MIB and sizes[1][1] < sizes[0][1] + 1024


@pytest.mark.parametrize(
    "command",
    [
        ["sqlite3", ":memory:", "select sum(length(hex(value))) from generate_series(1, 20000)"],
        ["jq", "-n", "[range(3000) | tostring] | length"],
    ],
    ids=lambda command: command[0],
)
def test_totals_agree_with_valgrind(box, command):
    options = ["--run-libc-freeres=no", "--run-cxx-freeres=no"]
    report = box.call("valgrind", *options, *command).stderr.replace(",", "")
    summary = r"exit: (\d+) bytes in (\d+) .*usage: (\d+) allocs.* (\d+) bytes allocated"
    found = re.search(summary, report, re.DOTALL)
    info = box.json("info", box.record(*command).profile)
    names = ("live_bytes", "live_objects", "allocations", "allocated_bytes")
    assert [info[name] for name in names] == list(map(int, found.groups()))
