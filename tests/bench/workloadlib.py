"""The programs that the cost of tracking is measured on."""

from collections.abc import Callable

from benchlib import ROOT, Command, build

INPUTS = ROOT / "tests/bench/workloads"


def built(source: str, *arguments: object) -> Callable[[], Command]:
    return lambda: [build(f"bench/workloads/{source}"), *arguments]


def installed(*command: object) -> Callable[[], Command]:
    return lambda: command


# The headline figures are the geometric mean over these.
STANDARD = {
    "sqlite3": installed("sqlite3", "-init", INPUTS / "orders.sql", ":memory:", ".quit"),
    "python3": installed("python3", INPUTS / "documents.py"),
    "lua": installed("lua5.4", INPUTS / "trees.lua"),
    "perl": installed("perl", INPUTS / "words.pl"),
    "clang++": installed("clang++", "-O1", "-c", INPUTS / "containers.cc", "-o", "/dev/null"),
    "jq": installed("jq", "-n", "-f", INPUTS / "groups.jq"),
    "churn": built("churn.c", 2),
}

# These run without heaptrack, which runs out of memory naming the frames of g++'s compiler.
OTHERS = {
    "g++": installed("g++", "-O1", "-S", INPUTS / "containers.cc", "-o", "/dev/null"),
    "c++": built("containers.cc"),
    "rust": built("graph.rs"),
    "churn-1": built("churn.c", 1),
    "churn-swap": built("churn.c", 2, "swap"),
    "pairs": built("extremes.c", "pairs", 20_000_000),
    "deep": built("extremes.c", "deep", 100),
    "huge": built("extremes.c", "huge", 5000),
}
