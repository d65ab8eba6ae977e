"""The tarball passes distcheck, and an installed copy works away from its sources."""

import os
import shutil

from harness import ROOT

JOBS = f"-j{os.cpu_count()}"
SLOW = {"timeout": 1200}


def test_a_clean_checkout_makes_a_tarball_that_installs_anywhere(box):
    checkout = box.folder / "checkout"
    generated = ("build", ".git", "autom4te.cache", "configure", "Makefile.in", "aclocal.m4")
    shutil.copytree(ROOT, checkout, ignore=lambda at, _: generated if at == str(ROOT) else ())
    box.call("autoreconf", "--install", "--force", cwd=checkout, **SLOW)
    box.call("./configure", cwd=checkout, **SLOW)
    quickly = "DISTCHECK_CONFIGURE_FLAGS=CFLAGS=-O0"
    box.call("make", JOBS, "distcheck", quickly, cwd=checkout, **SLOW)

    [tarball] = checkout.glob("heapwire-*.tar.gz")
    box.call("tar", "xf", tarball)
    [unpacked] = box.folder.glob("heapwire-*")
    prefix = box.folder / "some/prefix"
    box.call("./configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=unpacked, **SLOW)
    box.call("make", JOBS, "install", cwd=unpacked, **SLOW)
    shutil.rmtree(checkout)
    shutil.rmtree(unpacked)

    installed = prefix / "bin/heapwire"
    box.call(installed, "run", "-o", "query.pb.gz", "--", "sqlite3", ":memory:", "select 1")
    assert "sqlite3" in box.call(installed, "top", "query.pb.gz", "--by", "total").stdout


def test_the_demo(box):
    output = box.call(ROOT / "examples/demo", **SLOW).stdout
    assert output.count("sqlite3") > 10 and "$ heapwire top 127.0.0.1:" in output
