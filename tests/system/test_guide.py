"""docs/guide.md: its commands lead to the lines that it shows, and its fix works."""

import re

from harness import HEAPWIRE, ROOT

GUIDE = (ROOT / "docs/guide.md").read_text()
FIGURES = re.compile(r"(?<![:\d])[+]?[\d.,]+( [KMG]?i?B\b|%)?")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.S)


def outline(line):
    """A line of output without its figures. The numbers of source lines stay."""
    return " ".join(FIGURES.sub(" ", line).split())


def test_the_guide_finds_the_leak_and_its_fix_passes_the_gate(box):
    box.env["PATH"] += f":{HEAPWIRE.parent}"
    setup, gate = blocks("sh")
    build, traffic, _ = setup.splitlines()
    source = box.folder / "examples/leaky_service.c"
    source.parent.mkdir()
    source.write_text((ROOT / "examples/leaky_service.c").read_text())
    box.call("sh", "-c", build)

    launcher = box.watch("./service")

    def serve(count):
        for _ in range(count):
            launcher.stdin.write(requests)
            launcher.stdin.flush()
            assert [launcher.stdout.readline() for _ in range(1000)][0].startswith("403")

    requests = box.call("sh", "-c", f"{traffic}; traffic 1000").stdout
    serve(1)
    box.heapwire("dump", "service", "-o", "heapwire.service.1.0001.pb.gz")
    serve(20)
    for block in blocks("console"):
        command, *shown = block.splitlines()
        printed = box.call("sh", "-c", command.removeprefix("$ ")).stdout
        expected = {outline(line) for line in shown if line != "..."}
        assert expected <= set(map(outline, printed.splitlines())), printed

    box.call("sh", "-c", f"{traffic}; {gate}", status=23)
    (change,) = blocks("diff")
    before, after = re.sub(r"(?m)^(\+.*\n|.)", "", change), re.sub(r"(?m)^.", "", change)
    source.write_text(source.read_text().replace(before, after))
    box.call("sh", "-c", f"{build}; {traffic}; {gate}", status=0)
