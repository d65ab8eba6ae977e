"""A brief, seeded run of every fuzz target. tests/fuzz/run does the long ones."""

import re
import subprocess

import pytest

from harness import ROOT

FUZZ = ROOT / "build/fuzz/tests/fuzz/fuzz"
RUNS = {
    "adb": 5000,
    "address": 20000,
    "chunks": 20000,
    "client": 5000,
    "eh_frame": 50000,
    "image": 5000,
    "ledger": 500,
    "profile": 5000,
    "script": 5000,
    "server": 1000,
    "suppressions": 5000,
    "units": 10000,
    "visit": 5000,
}


@pytest.fixture(scope="module")
def targets():
    lock = ["flock", ROOT / "tests/fuzz/run"]
    subprocess.run([*lock, ROOT / "tests/fuzz/run", "0"], check=True)
    return subprocess.check_output([FUZZ, "--list"], text=True).split()


@pytest.mark.parametrize("target", RUNS)
def test_no_input_breaks_the_parser(box, targets, target):
    assert targets == list(RUNS)
    corpus = box.folder / "corpus"
    corpus.mkdir()
    box.call(FUZZ, f"--target={target}", f"--seeds={corpus}")
    assert any(corpus.iterdir())
    log = box.call(FUZZ, f"--target={target}", "-seed=1", f"-runs={RUNS[target]}", corpus).stderr
    least = 20 if target == "visit" else 50  # that parser has under 50 branches in all
    assert int(re.search(r"DONE +cov: (\d+)", log)[1]) > least, "the target reached little code"
