"""Builds and drives programs that use libheapwire."""

import struct

import pytest

from harness import BUILD, HEAPWIRE, ROOT, eventually, program

LIBRARY = BUILD / ".libs/libheapwire.so"
LIBRARY_FLAGS = [f"-I{ROOT}/src/api", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]

UNDER_RUN = [HEAPWIRE, "run", "-q", "--no-save", "--"]
both_ways = pytest.mark.parametrize("launcher", [[], UNDER_RUN], ids=["alone", "run"])


def embedder(source, *flags):
    return program(f"embed/{source}", *flags, *LIBRARY_FLAGS)


def start_until_ready(box, *command, **options):
    """Starts a program that prints "ready", and waits for that. The result has its `target`."""
    process = box.start(*command, **options)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    (row,) = eventually(lambda: box.json("ps"), "the program to be served")
    process.target = str(row["pid"])
    return process


def finish(process):
    """Ends a program's input, checks that it ends quietly, and returns the rest of its output."""
    output, errors = process.communicate("")
    assert (process.returncode, errors) == (0, ""), errors
    return output


class Runtime:
    """Talks to embed/served.c."""

    def __init__(self, box, *arguments, launcher=(), status=0):
        self.process = box.start(*launcher, embedder("served.c", "-levent_core"), *arguments)
        assert self.do("start") == status
        self.box = box
        self.pid = self.served_pid() if status == 0 else None

    def served_pid(self):
        """The pid of the process that is answering, once it is served."""
        pid = self.do("pid")
        eventually(lambda: pid in [row["pid"] for row in self.box.json("ps")], "it to be served")
        return pid

    def do(self, command, number=0):
        print(command, number, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        return int(answer)


def heap_rows(payload):
    """Maps each heap's id in an HPIF chunk to its live bytes and objects."""
    return {row[0]: row[5:] for row in struct.iter_unpack(">IQBIIII", payload[4:])}


def functions(entry):
    """The names in the stack of a site or a record, innermost first."""
    return [place["function"] for place in entry["stack"]]
