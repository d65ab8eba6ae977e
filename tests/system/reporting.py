"""What the tests of the reports share: subjects, a terminal, and profiles made by hand."""

import contextlib
import fcntl
import gzip
import os
import pty
import struct
import termios

from harness import HEAPWIRE, ROOT, program

PINNED = ROOT / "tests/data/format-1.pb.gz"


def record_sites(box, *flags, run=()):
    return box.record(program("reports/sites.c", *flags), run=run).profile


def watch_sites(box, run=()):
    launcher = box.watch(program("reports/sites.c"), "stay", run=run)
    assert launcher.stdout.readline() == "ready\n"
    return launcher


def step(launcher):
    """Makes a watched sites.c keep one more block and churn."""
    print(file=launcher.stdin, flush=True)
    assert launcher.stdout.readline() == "done\n"


def by_site(report, figure):
    sums = {}
    for site in report["sites"]:
        sums[site["site"]] = sums.get(site["site"], 0) + site[figure]
    return sums


def one_line(result):
    """The message of a command that failed."""
    assert not result.stdout and result.stderr.count("\n") == 1, result
    assert result.stderr.startswith("heapwire: ")
    return result.stderr


class Terminal:
    """Runs heapwire with its output on a terminal."""

    def __init__(self, box, *arguments, columns=100, **env):
        self.screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = box.start(HEAPWIRE, *arguments, stdout=device, stderr=device, env=env)
        os.close(device)
        self.seen = b""

    def read(self, until=None):
        """All that was shown, once it includes `until` or the command has ended."""
        with contextlib.suppress(OSError):
            while until is None or until.encode() not in self.seen:
                self.seen += os.read(self.screen, 65536)
        if until is None:
            os.close(self.screen)
        return self.seen.decode(errors="replace").replace("\r\n", "\n")


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """A protocol buffer from (number, integer or bytes) pairs."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def write_pprof(path, samples, kind=b"inuse_space"):
    """Writes (names outermost first, value) pairs as another tool might: no field is packed."""
    names = sorted({name for stack, _ in samples for name in stack})
    ids = {name: (index + 1) << 33 for index, name in enumerate(names)}
    fields = [(1, message((1, 1), (2, 2)))]
    for stack, value in samples:
        fields.append((2, message(*((1, ids[name]) for name in reversed(stack)), (2, value))))
    for index, name in enumerate(names):
        fields.append((4, message((1, ids[name]), (4, message((1, ids[name]), (2, 1))))))
        fields.append((5, message((1, ids[name]), (2, index + 3), (4, index + 3))))
    fields += [(6, text) for text in (b"", kind, b"bytes", *names)]
    path.write_bytes(gzip.compress(message(*fields)))
    return path
