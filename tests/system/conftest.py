"""Fixtures for the tests that drive the built command from outside."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import Sandbox


@pytest.fixture
def box():
    """A scratch folder, HOME and socket folder, and the processes started in them."""
    # Socket paths are limited to 107 bytes, which pytest's own folders can exceed.
    folder = Path(tempfile.mkdtemp(prefix="heapwire-"))
    sandbox = Sandbox(folder)
    yield sandbox
    sandbox.close()
    shutil.rmtree(folder, ignore_errors=True)


def pytest_configure():
    """A run under nohup or in the background would pass its ignored signals on to every program."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
