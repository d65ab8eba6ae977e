"""What the tests of `heapwire run` share."""

import fcntl
import os
import select
import shutil
import signal
import termios
from pathlib import Path

import pytest

from harness import BUILD, HEAPWIRE, PATIENCE, eventually, program

PRELOAD = BUILD / ".libs/libheapwire-preload.so"
NOBODY = 65534

# With an interval of one byte every block of some size is a sample of weight one, so the sampled
# path must give the same figures as the exact one.
in_both_modes = pytest.mark.parametrize("mode", [(), ("--sample=1",)], ids=["exact", "sampled"])


def simple(*flags):
    return program("run/simple.c", *flags)


def family():
    return program("run/family.c")


def copy_heapwire(box, folder="."):
    """Copies the command and its preload into the sandbox, and returns the command."""
    (box.folder / folder / ".libs").mkdir(parents=True)
    shutil.copy(PRELOAD, box.folder / folder / ".libs")
    return shutil.copy(HEAPWIRE, box.folder / folder)


def processes(box, profile):
    """The images in a saved run, each with its malloc heap's totals if it was tracked."""
    return box.json("info", profile)["processes"]


def named(images, name):
    return [image for image in images if image["name"] == name]


def live_sizes(images):
    return sorted(image["live_bytes"] for image in images if "live_bytes" in image)


def only_line(text):
    lines = text.splitlines()
    assert len(lines) == 1 and lines[0].startswith("heapwire"), text
    return lines[0]


def start(box, *command, run=(), **options):
    """Starts a quiet run that saves as `launcher.profile`."""
    profile = box.folder / "started.pb.gz"
    launcher = box.start(HEAPWIRE, "run", "-q", "-o", profile, *run, "--", *command, **options)
    launcher.profile = profile
    return launcher


def start_ready(box, *command, **options):
    launcher = start(box, *command, **options)
    assert launcher.stdout.readline() == "ready\n"
    return launcher


def finish(launcher):
    """Ends the program's input, and returns the exit status."""
    launcher.stdin.close()
    return launcher.wait(PATIENCE)


def served_pid(box, name):
    rows = eventually(lambda: named(box.json("ps"), name), f"{name} to be served")
    return rows[0]["pid"]


def state_of(pid):
    """The letter in /proc/PID/stat, or None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: state_of(pid) == "T", "the stop")


class Terminal:
    """A command that leads a session on a pseudo-terminal."""

    def __init__(self, box, *command, **options):
        self.master, slave = os.openpty()
        self.process = box.start(
            *command, stdin=slave, stdout=slave, stderr=slave,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **options,
        )
        os.close(slave)
        self.unread = ""

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        """Returns what was shown between the last expected text and this one."""
        while text not in self.unread:
            assert select.select([self.master], [], [], PATIENCE)[0], self.unread
            self.unread += os.read(self.master, 4096).decode(errors="replace")
        before, _, self.unread = self.unread.partition(text)
        return before

    def hang_up(self):
        os.close(self.master)


def record_unchanged(box, *command, run=(), **options):
    """Runs a command with and without heapwire, and returns the run once the output agrees."""
    plain = box.call(*command, **options)
    watched = box.record(*command, run=run, **options)
    assert (watched.stdout, watched.stderr) == (plain.stdout, plain.stderr)
    return watched


def folded(box, target, measure="peak"):
    return box.heapwire("dump", target, "-o", "-", "--format", "folded", "--by", measure).stdout
