"""The real clients: adb, ddmlib and jdb, in a network namespace where they can have their ports."""

import json
import os
import re

from harness import HEAPWIRE, PROGRAMS, eventually, program

DEVICE = "127.0.0.1:6520"
JARS = ":".join(
    f"/usr/share/java/{name}.jar"
    for name in ("com.android.tools.ddms.ddmlib", "com.android.tools.common", "guava")
)
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


def line_of(source, mark):
    """The number of the line in tests/programs/SOURCE whose comment says "line: MARK"."""
    lines = (PROGRAMS / source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if re.search(rf"line: {mark}\b", line)]
    return number


class Host:
    """A watched tests/programs/ddms/views.c. Commands can go `around` heapwire or `inside` it."""

    def __init__(self, box, run=(), around=(), inside=()):
        command = [*inside, program("ddms/views.c")]
        known = {row["pid"] for row in box.json("ps")}
        self.launcher = box.start(*around, HEAPWIRE, "run", "-q", "--no-save", *run, "--", *command)
        self.tell("ready")

        def newcomers():
            return {row["pid"] for row in box.json("ps") if row["name"] == "views"} - known

        [self.pid] = eventually(newcomers, "the program to be served")

    def tell(self, *words):
        """Returns the numbers in the answer."""
        print(*words, file=self.launcher.stdin, flush=True)
        answer = self.launcher.stdout.readline()
        assert answer, self.launcher.stderr.read()
        return [int(word) for word in answer.split()]

    def end(self):
        self.launcher.stdin.close()
        assert self.launcher.wait() == 0


class Network:
    """An adb server that is connected to `heapwire adb`."""

    def __init__(self, box):
        self.box = box
        as_root = os.geteuid() == 0
        script = "ip link set lo up && echo && exec cat"
        holder = box.start("unshare", "-n" if as_root else "-rn", "sh", "-c", script)
        assert holder.stdout.readline(), holder.stderr.read()
        self.enter = ["nsenter", "-t", holder.pid, "-n"]
        self.enter += [] if as_root else ["-U", "--preserve-credentials"]
        self.server = self.start("adb", "server", "nodaemon", env={"ADB_EMU": "0"})
        self.start_device()
        # Asked any sooner, adb would start a second server.
        eventually(lambda: ":5037" in self.call("ss", "-ltn").stdout, "the adb server")
        self.connect()

    def call(self, *command, **options):
        return self.box.call(*self.enter, *command, **options)

    def start(self, *command, **options):
        return self.box.start(*self.enter, *command, **options)

    def start_device(self):
        self.device = self.start(HEAPWIRE, "adb", "--listen", DEVICE)
        assert f"adb connect {DEVICE}" in self.device.stderr.readline()

    def connect(self):
        self.call("adb", "connect", DEVICE)
        self.call("adb", "-s", DEVICE, "wait-for-device")

    def forward(self, pid):
        return "127.0.0.1:" + self.call("adb", "forward", "tcp:0", f"jdwp:{pid}").stdout.strip()


class Ddmlib:
    """tests/programs/ddms/Views.java."""

    def __init__(self, network, classes):
        self.java = network.start(*JAVA, "-cp", f"{JARS}:{classes}", "Views")

    def show(self, *words):
        print(*words, file=self.java.stdin, flush=True)
        for line in self.java.stdout:
            if line.startswith("="):
                return json.loads(line[1:])
        raise AssertionError(self.java.stderr.read())

    def clients(self):
        return {pid: rest for pid, *rest in self.show("clients")}

    def await_clients(self, *hosts):
        pids = {host.pid for host in hosts}
        eventually(lambda: set(self.clients()) == pids, f"ddmlib to list {pids}")
