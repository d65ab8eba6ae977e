"""A watched program that allocates as it is told: see tests/programs/server/puppet.c."""

import contextlib
import re
import signal
from pathlib import Path

from harness import HEAPWIRE, eventually, program
from wire import Wire


class Puppet:
    def __init__(self, box, *run, prefix=(), command=None, **options):
        self.box = box
        command = command or [HEAPWIRE, "run", "-q", "--no-save", *run, "--", self.path()]
        self.launcher = box.start(*prefix, *command, **options)
        self.env = options.get("env", {})
        self.pid = self.answer()
        self.socket = self.served(self.pid)["socket"]

    @staticmethod
    def path():
        return program("server/puppet.c")

    def answer(self):
        line = self.launcher.stdout.readline()
        assert line, self.launcher.stderr.read()
        return int(line)

    def tell(self, line):
        self.launcher.stdin.write(line + "\n")
        self.launcher.stdin.flush()
        return self.answer()

    def served(self, pid):
        def rows():
            return [row for row in self.box.json("ps", env=self.env) if row["pid"] == pid]

        return eventually(rows, f"process {pid} to be served")[0]

    def wire(self):
        return Wire(self.socket)

    def announced_port(self):
        return announced_port(self.launcher.stderr)

    @contextlib.contextmanager
    def server_stopped(self):
        self.launcher.send_signal(signal.SIGSTOP)
        stat = Path(f"/proc/{self.launcher.pid}/stat")
        eventually(lambda: ") T " in stat.read_text(), "the server to stop")
        yield
        self.launcher.send_signal(signal.SIGCONT)

    def finish(self):
        """Ends the program, and returns what heapwire has logged and nobody has read."""
        self.launcher.stdin.close()
        log = self.launcher.stderr.read()
        assert self.launcher.wait() == 0, log
        return log


def announced_port(stream):
    line = stream.readline()
    found = re.search(r"[\d\]]:(\d+)", line)
    assert found, line
    return int(found[1])
