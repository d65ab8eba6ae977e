"""A real autotools project's `make check`, gated on leaks in both of the documented ways."""

import shutil

import pytest

from harness import HEAPWIRE, Sandbox

PROJECT = {
    "configure.ac": """
AC_INIT([sample], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AC_PROG_CC
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
""",
    "Makefile.am": """
check_PROGRAMS = test_tidy test_sloppy
TESTS = $(check_PROGRAMS)
""",
    "test_tidy.c": """
#include <stdio.h>
#include <string.h>
char *greeting;
int main(void) { return puts(greeting = strdup("tidy")) < 0; }
""",
    "test_sloppy.c": """
#include <stdio.h>
#include <string.h>
int greet(void) { return puts(strdup("sloppy")) < 0; }
int main(void) { return greet(); }
""",
}
GATE = [HEAPWIRE, "run", "--no-save", "--leaks", "--max-leaked", "0"]


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in PROJECT.items():
        (folder / name).write_text(text)
    Sandbox(folder).call("sh", "-c", "autoreconf -i && ./configure CFLAGS=-g")
    return folder


@pytest.fixture
def project(box, configured):
    shutil.copytree(configured, box.folder, symlinks=True, dirs_exist_ok=True)
    (box.folder / "known.supp").write_text("leak:greet\n")


def test_make_check_wrapped_whole(box, project):
    gate = [*GATE, "-q", "--only", "test_*"]
    said = box.call(*gate, "--", "make", "check", status=23).stderr
    assert "test_sloppy" in said and "leaked 7 B" in said and "test_tidy" not in said
    box.call(*gate, "--", "make", "check", "TESTS=test_tidy")
    box.call(*gate, "--suppressions", "known.supp", "--", "make", "check")


def test_make_check_through_log_compiler(box, project):
    compiler = "LOG_COMPILER=" + " ".join(map(str, GATE))
    said = box.call("make", "check", compiler, status=2).stdout
    assert "PASS: test_tidy" in said and "FAIL: test_sloppy" in said
    assert "greet (test_sloppy.c:4)" in (box.folder / "test_sloppy.log").read_text()
    box.call("make", "check", compiler, "LOG_FLAGS=--suppressions known.supp")
