"""Retained sizes, and the rows that explain resident memory."""

import pytest

from harness import program
from scanning import finish, waiting

MIB = 1 << 20


def under(report, root):
    """The rows of one root, as (depth, site, blocks, retained bytes, chain length)."""
    rows, current = [], None
    for row in report["retainers"]:
        current = row.get("root", current)
        if current == root and row["depth"]:
            keys = ("depth", "site", "objects", "retained_bytes", "chain_length")
            rows.append(tuple(row[key] for key in keys))
    return rows


@pytest.fixture(params=["live", "saved"])
def structures(request, box):
    if request.param == "live":
        return waiting(box, "shapes.c", "structures").target
    return box.record(program("graph/shapes.c"), "structures", run=["--leaks"]).profile


def test_retained_sizes_follow_the_dominator_tree(box, structures):
    report = box.json("why", structures)
    assert under(report, "global cache") == [
        (1, "new_table", 1, 580800, 1),
        (2, "new_entry", 5000, 580000, 50),
        (3, "new_value", 5000, 500000, 1),
    ]
    assert under(report, "global index_root") == [(1, "new_branch", 1023, 1023 * 24, 10)]
    assert under(report, "global zigzag") == [
        (1, "new_zig", 300, 300 * 96, 300), (2, "new_zag", 300, 300 * 64, 1)]
    assert under(report, "global first_user") == [(1, "new_user", 1, 88, 1),
                                                  (2, "new_text", 1, 40, 1)]
    assert under(report, "global first_user, shared with other roots") == [
        (1, "new_shared", 1, 3000, 1)]
    live_bytes = box.json("info", structures)["live_bytes"]
    assert (report["retained_bytes"], report["leaked_bytes"]) == (live_bytes - 148, 148)


def test_narrowing_keeps_only_what_leads_to_a_site(box, structures):
    report = box.json("why", structures, "--site", "NEW_VALUE")
    assert [row["retained_bytes"] for row in report["retainers"]] == [500000] * 4
    assert report["retainers"][-1]["path"] == "global cache -> new_table -> new_entry -> new_value"
    assert box.json("why", structures, "--site", "no such site")["retainers"] == []


def test_a_long_list_takes_one_line(box):
    launcher = waiting(box, "shapes.c", "long_list")
    lines = box.heapwire("why", launcher.target).stdout.splitlines()
    assert sum("new_zig (" in line for line in lines) == 1
    assert any("chained 1,000,000 deep" in line for line in lines)
    assert any("path: global zigzag -> new_zig" in line for line in lines)
    finish(launcher)


@pytest.mark.parametrize("scenario, roots", [
    ("thread_storage", ["thread-local storage of thread"]),
    ("registers", ["registers of thread", "stack of thread"]),
    ("mappings", ["mapping made by the program", "mapping memfd:held"]),
    ("forked", ["inherited heap"]),
])
def test_roots_are_named_by_kind(box, scenario, roots):
    plugin = program("graph/plugin.c", "-shared", "-fPIC")
    launcher = waiting(box, "held.c", scenario, env={"PLUGIN": str(plugin)})
    labels = [row.get("root", "") for row in box.json("why", launcher.target)["retainers"]]
    for root in roots:
        assert any(label.startswith(root) for label in labels), labels


def test_resident_memory_is_explained_in_rows_that_add_up(box):
    launcher = waiting(box, "shapes.c", "resident")
    report = box.json("info", launcher.target)
    rows = {row["name"]: row["bytes"] for row in report["residency"]}
    with open(f"/proc/{launcher.target}/smaps_rollup") as totals:
        kernel = next(int(line.split()[1]) for line in totals if line.startswith("Rss:")) * 1024
    assert sum(rows.values()) == report["rss_bytes"] == pytest.approx(kernel, rel=0.02)

    # Each range allows for one transparent huge page.
    assert 16 * MIB <= rows["live blocks"] <= 18.5 * MIB
    assert 15.5 * MIB <= rows["allocator free space and overhead"] <= 19 * MIB
    assert 12 * MIB <= rows["other mappings"] <= 14.5 * MIB
    assert 4 * MIB <= rows["stacks"] <= 6.5 * MIB
    assert rows["files"] > 0 and rows["heapwire"] > 0
