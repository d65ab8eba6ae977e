"""Reads a profile's allocation sites through `heapwire top`."""

from collections import Counter

FIGURES = (
    "allocations",
    "allocated_bytes",
    "live_objects",
    "live_bytes",
    "peak_bytes",
    "temporary_allocations",
)


def functions(site):
    """A site's stack, innermost first."""
    return [frame.get("function") for frame in site["stack"]]


class Sites:
    def __init__(self, box, target, *options):
        report = box.json("top", target, "--stacks", "--by", "count", "-n", "0", *options)
        self.all = report["sites"]

    def under(self, function):
        return [site for site in self.all if function in functions(site)]

    def stacks(self, function):
        return [functions(site) for site in self.under(function)]

    def of(self, function):
        """The summed figures of the stacks that end in `function`."""
        sums = Counter()
        for site in self.all:
            if functions(site)[:1] == [function]:
                sums.update({figure: site[figure] for figure in FIGURES})
        assert sums, f"nothing was allocated by {function}"
        return sums
