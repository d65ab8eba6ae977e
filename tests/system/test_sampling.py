"""Sampling. Each bound on an estimate lies five standard deviations or more from its mean."""

import pytest

from embedding import embedder, finish, functions, start_until_ready
from harness import HEAPWIRE, program
from wire import Wire, socket_of

every_allocator = pytest.mark.parametrize("allocator", ["malloc", "calls", "bump"])


def sample(box, allocator, interval, scenario):
    return box.record(embedder("sampled.c"), allocator, interval, scenario,
                      run=[f"--sample={interval}"])


def estimate(box, profile, allocator, function):
    """The bytes, allocations and live bytes of the calls to `churn` under a function."""
    report = box.json("top", profile, "--heap", allocator, "--by", "total", "--stacks")
    assert report["estimated"]
    sites = [site for site in report["sites"] if {function, "churn"} <= set(functions(site))]
    return [sum(site[key] for site in sites)
            for key in ("allocated_bytes", "allocations", "live_bytes")]


@every_allocator
@pytest.mark.parametrize("ints", [1000, 10000, 100000])
def test_arrays_give_the_number_of_samples_that_hotspot_expects(box, allocator, ints):
    output = sample(box, allocator, 111 * ints, "arrays").stdout
    before, after, reset = ([float(word) for word in line.split()] for line in output.splitlines())
    assert before == reset == [0, 0, 0, 0]
    samples, freed, mean_interval, mean_depth = after
    assert samples == freed == pytest.approx(100000 * 4 / 111, rel=0.1)
    assert mean_interval == pytest.approx(111 * ints, rel=0.1)
    assert 4 <= mean_depth <= 8


@every_allocator
def test_tiny_and_huge_blocks_at_one_site_are_both_estimated(box, allocator):
    profile = sample(box, allocator, 16384, "mixed_site").profile
    size, count, live = estimate(box, profile, allocator, "mixed_site")
    assert size == pytest.approx(20 * 8 * 2**20, rel=0.04)
    assert count == pytest.approx(20 * (2**18 + 1), rel=0.08)
    assert live == 0


@every_allocator
def test_sites_in_lockstep_each_get_their_share(box, allocator):
    profile = sample(box, allocator, 4096, "lockstep").profile
    for site, size in ("first_site", 3584), ("second_site", 512):
        assert estimate(box, profile, allocator, site) == pytest.approx(
            [40000 * size, 40000, 0], rel=0.08)


@every_allocator
def test_threads_that_each_allocate_less_than_the_interval_are_estimated(box, allocator):
    profile = sample(box, allocator, 65536, "short_threads").profile
    assert estimate(box, profile, allocator, "thread_site") == pytest.approx(
        [4000 * 16 * 1024, 4000 * 16, 0], rel=0.17)


@pytest.mark.parametrize("interval", ["0", "0K", "-5", "often", ""])
def test_a_zero_or_unreadable_interval_is_a_usage_error(box, interval):
    result = box.heapwire("run", f"--sample={interval}", "touch", "ran", status=125)
    assert "--sample" in result.stderr and not (box.folder / "ran").exists()
    box.heapwire("sample", "1", f"--interval={interval}", status=2)


class Worker:
    """Talks to embed/worker.c, under `heapwire run RUN...`."""

    def __init__(self, box, *run):
        self.box = box
        self.process = start_until_ready(
            box, HEAPWIRE, "run", "-q", "--no-save", *run, program("embed/worker.c"))
        self.target = self.process.target

    def do(self, action, count, size):
        print(action, count, size, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "done\n"

    def sample(self, *arguments):
        return self.box.json("sample", self.target, *arguments)

    def sizes(self, name):
        report = self.box.json("allocs", self.target, "--list", name, "--limit", 0)
        assert all(record["site"] == "work" for record in report["allocations"])
        return [record["size"] for record in report["allocations"]]


@pytest.mark.parametrize("run", [[], ["--sample"]], ids=["exact", "sampled"])
def test_a_client_switches_sampling_while_the_program_runs(box, run):
    worker = Worker(box, *run)
    assert worker.sample()["mode"] == ("sampled" if run else "exact")
    for interval in 10000, 40000:
        assert worker.sample("--interval", interval, "--reset")["samples"] == 0
        worker.do("keep", 400000, 100)
        figures = worker.sample()
        assert figures["samples"] == pytest.approx(4e7 / interval, rel=0.17)
        assert figures["mean_interval"] == pytest.approx(interval, rel=0.17)
    assert box.json("info", worker.target)["live_bytes"] == pytest.approx(8e7, rel=0.1)
    assert "estimate" in box.heapwire("top", worker.target).stdout

    worker.sample("off")
    before = box.json("info", worker.target)
    worker.do("keep", 10000, 1000)
    assert box.json("info", worker.target)["allocations"] == before["allocations"]
    worker.sample("exact")
    worker.do("keep", 1000, 10)
    assert box.json("info", worker.target)["live_bytes"] == before["live_bytes"] + 10000

    worker.do("free", 0, 0)
    after = box.json("info", worker.target)
    assert after["live_bytes"] == 0 and not any(after["losses"].values())
    finish(worker.process)


def test_recent_allocations_miss_nothing_under_sampling(box):
    worker = Worker(box, "--sample=1GiB")
    with Wire(socket_of(box, worker.target)) as wire:
        wire.ask("REAE", b"\1")
        for size in range(1, 21):
            worker.do("drop", 1, size)
        assert worker.sizes("recent") == list(range(20, 0, -1))
    assert worker.sample()["samples"] == 0


@pytest.mark.parametrize("run", [[], ["--sample=1K"]], ids=["exact", "sampled"])
def test_the_garbage_lists_show_the_latest_and_the_frequent(box, run):
    worker = Worker(box, *run)
    worker.sample("--recent-garbage", 20, "--frequent-garbage", 400)
    for count, size in (30000, 60000), (10000, 70000), (15, 80000):
        worker.do("drop", count, size)
    worker.do("keep", 10, 90000)
    assert worker.sizes("recent-garbage") == [80000] * 15 + [70000] * 5
    frequent = worker.sizes("frequent-garbage")
    assert len(frequent) == 400 and frequent.count(60000) == pytest.approx(300, abs=45)
    assert 90000 not in frequent
    box.heapwire("dump", worker.target, "-o", "saved.pb.gz")
    worker.target = "saved.pb.gz"
    assert worker.sizes("frequent-garbage") == frequent
