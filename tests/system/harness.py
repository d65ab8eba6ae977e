"""Builds test programs and runs heapwire on them."""

import contextlib
import hashlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEAPWIRE_BUILD", ROOT / "build/default")).resolve()
HEAPWIRE = BUILD / "heapwire"
PROGRAMS = ROOT / "tests/programs"
PATIENCE = 120  # seconds; reached only when something hangs
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# -fno-builtin keeps the compiler from removing or merging the allocations under test.
NATIVE_FLAGS = ["-O2", "-g", "-fno-builtin", "-D_GNU_SOURCE", "-pthread", "-Wall", "-Werror"]
COMPILERS = {
    ".c": ["gcc", *NATIVE_FLAGS],
    ".cc": ["g++", *NATIVE_FLAGS],
    ".rs": ["rustc", "-g", "-O"],
}


def program(source, *flags):
    """Compiles tests/programs/SOURCE, once for each set of flags, and returns the result's path."""
    path = PROGRAMS / source
    flags = [str(flag) for flag in flags]
    named = [Path(flag) for flag in flags if flag.endswith(".c")]
    headers = (header for source in (path, *named) for header in source.parent.glob("*.h"))
    inputs = [path, *named, *sorted({*headers, *PROGRAMS.rglob("*.h")})]
    digest = hashlib.sha256(b"".join(p.read_bytes() for p in inputs) + repr(flags).encode())
    output = BUILD / "programs" / digest.hexdigest()[:16] / path.stem
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        unfinished = output.with_name(f"{output.name}-{os.getpid()}")
        command = [*COMPILERS[path.suffix], path, "-o", unfinished, *flags]
        subprocess.run(command, check=True, env={"PATH": SYSTEM_PATH})
        unfinished.rename(output)
    return output


def eventually(probe, what="the condition"):
    """Polls until `probe` returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.env = {
            "PATH": SYSTEM_PATH,
            "HOME": str(folder),
            "HEAPWIRE_DIR": str(folder / "sockets"),
            "LANG": "C.UTF-8",
        }
        self.started = []

    def _options(self, options):
        env = self.env | options.pop("env", {})
        return {"cwd": self.folder, "text": True, "env": env} | options

    def call(self, *command, status=0, **options):
        """Runs a command to its end and checks its exit status, unless `status` is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": PATIENCE}
        result = subprocess.run(list(map(str, command)), **self._options(pipes | options))
        assert status in (None, result.returncode), f"{result.returncode}: {result.stderr}"
        return result

    def start(self, *command, **options):
        """Starts a command on pipes, in a process group that is killed when the test ends."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            list(map(str, command)), start_new_session=True, **self._options(pipes | options)
        )
        self.started.append(process)
        return process

    def heapwire(self, *arguments, **options):
        return self.call(HEAPWIRE, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.heapwire(*arguments, "--json", **options).stdout)

    def record(self, *command, run=(), **options):
        """Runs a command under `heapwire run RUN...`. The result's `profile` is the saved file."""
        profile = self.folder / f"run{len(list(self.folder.glob('run*.pb.gz')))}.pb.gz"
        result = self.heapwire("run", "-q", "-o", profile, *run, "--", *command, **options)
        result.profile = profile
        return result

    def watch(self, *command, run=(), **options):
        """Starts a command under `heapwire run RUN...` and waits until it is served.

        The result is the launcher; its `target` is the program's pid, as text.
        """
        known = {row["pid"] for row in self.json("ps")}
        launcher = self.start(HEAPWIRE, "run", "-q", *run, "--", *command, **options)

        def newcomers():
            assert launcher.poll() is None, launcher.stderr.read()
            return {row["pid"] for row in self.json("ps")} - known

        launcher.target = str(min(eventually(newcomers, "the program to be served")))
        return launcher

    def close(self):
        for process in self.started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(BrokenPipeError), process:
                pass
