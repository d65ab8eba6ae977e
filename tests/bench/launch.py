"""What it costs to start and end processes under heapwire, and to sit idle."""

from pathlib import Path

from benchlib import HEAPWIRE, Command, build, print_table, scratch, side_by_side

UNITS = 24
UNIT = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }
void sort(char **words, int count)
{
    qsort(words, count, sizeof *words, compare);
    for (int i = 0; i < count; i++)
        printf("%d %s\\n", i, words[i]);
}
"""


def compare(job: str, command: Command, rounds: int, with_heaptrack: bool = False) -> list[str]:
    commands: dict[str, Command] = {
        "plain": command,
        "unsaved": [HEAPWIRE, "run", "-q", "--no-save", *command],
        "saved": [HEAPWIRE, "run", "-o", "profile", *command],
    }
    if with_heaptrack:
        commands["raw"] = ["heaptrack", "--raw", "-o", "trace", *command]
        commands["heaptrack"] = ["heaptrack", "-o", "trace", *command]
    costs = side_by_side(commands, rounds)
    cells = [f"{cost.cpu * 1000:.1f} ({cost.cpu / costs['plain'].cpu:.2f}x)"
             for cost in costs.values()]
    return [job, *cells] + ["-"] * (5 - len(cells))


def write_project() -> None:
    objects = [f"unit{number}.o" for number in range(UNITS)]
    for name in objects:
        Path(name).with_suffix(".c").write_text(UNIT)
    Path("Makefile").write_text(f"CFLAGS = -O2\nall: {' '.join(objects)}\n")


def main() -> None:
    with scratch():
        simple, family = build("programs/run/simple.c"), build("programs/run/family.c")
        write_project()
        rows = [
            compare("start and exit", [simple, "allocate", 1], 21, with_heaptrack=True),
            compare(f"make -j4, {UNITS} small files", ["make", "-sBj4"], 3),
            compare("1,000 forks", [family, "fork-many", 1000], 3),
            compare("10,000 forks", [family, "fork-many", 10000], 1),
            compare("3 s asleep", ["sleep", 3], 1),
        ]
    header = ["Job", "plain", "run -q --no-save", "run", "heaptrack --raw", "heaptrack"]
    print_table("Launching: CPU milliseconds over all processes", header, rows)


if __name__ == "__main__":
    main()
