"""Fixtures for the tests that drive the built command from outside."""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from android import Host
from harness import Sandbox
from wire import Wire, socket_of


@pytest.fixture
def box():
    """A scratch folder, HOME and socket folder, and the processes started in them."""
    # Socket paths are limited to 107 bytes, which pytest's own folders can exceed.
    folder = Path(tempfile.mkdtemp(prefix="heapwire-"))
    sandbox = Sandbox(folder)
    yield sandbox
    sandbox.close()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def host(box):
    """A watched program that does as it is told."""
    return Host(box)


@pytest.fixture
def wire(box, host):
    """A bare JDWP connection to `host`."""
    with Wire(socket_of(box, host.pid)) as connection:
        yield connection


def pytest_configure():
    """A run under nohup or in the background would pass its ignored signals on to every program."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
