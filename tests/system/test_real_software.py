"""Real software runs unchanged and gives a sensible profile. See also more_real_software.py."""

import os
import signal
import socket
from pathlib import Path

from harness import PATIENCE, eventually, program
from launching import (
    NOBODY, copy_heapwire, folded, named, processes, record_unchanged, served_pid, start,
)


def test_redis_under_load_with_a_background_save(box):
    path = box.folder / "redis.sock"
    launcher = start(box, "redis-server", "--port", 0, "--unixsocket", path, "--save", "")
    eventually(path.exists, "redis to listen")

    def ask(*words):
        return box.call("redis-cli", "-s", path, *words).stdout

    box.call("redis-benchmark", "-s", path, "-t", "set", "-r", 100000, "-n", 10000, "-d", 1000,
             "-P", 16, "-q")
    keys = int(ask("dbsize"))
    assert "started" in ask("bgsave")
    eventually(lambda: "rdb_bgsave_in_progress:0" in ask("info"), "the save")
    assert "rdb_last_bgsave_status:ok" in ask("info")

    # Redis counts usable sizes, and we count those that it asked for.
    own_figure = int(ask("info").partition("used_memory:")[2].split()[0])
    live = box.json("info", "redis-server")["live_bytes"]
    assert keys * 1000 < live and 0.8 * own_figure < live < 1.1 * own_figure
    launcher.terminate()
    assert launcher.wait(PATIENCE) == 0
    assert [image["forked"] for image in processes(box, launcher.profile)] == [True, False]
    assert "processCommand" in folded(box, launcher.profile, "total")


NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen unix:{path}; return 200 "{text}"; }}
}}
"""


def test_nginx_with_workers_and_a_reload(box):
    path, configuration = box.folder / "nginx.sock", box.folder / "nginx.conf"

    def fetch():
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return client.makefile().read().split()[-1]

    configuration.write_text(NGINX.format(path=path, text="first"))
    launcher = start(box, "nginx", "-p", box.folder, "-e", "stderr", "-c", configuration)
    eventually(lambda: len(box.json("ps")) == 3, "the workers")
    assert fetch() == "first"
    assert box.json("info", served_pid(box, "nginx"))["live_bytes"] > 10000

    configuration.write_text(NGINX.format(path=path, text="second"))
    launcher.send_signal(signal.SIGHUP)
    eventually(lambda: fetch() == "second", "the reload")
    launcher.send_signal(signal.SIGQUIT)
    assert launcher.wait(PATIENCE) == 0
    images = processes(box, launcher.profile)
    assert len(images) == 5 and all(image["allocations"] for image in images)
    assert sorted(image["forked"] for image in images) == [False] + [True] * 4


def test_postgresql_under_pgbench(box):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"))
    heapwire = copy_heapwire(box)
    user = {}
    if os.geteuid() == 0:  # which PostgreSQL refuses to run as
        os.chown(box.folder, NOBODY, NOBODY)
        user = {"user": NOBODY, "group": NOBODY}
    box.call(heapwire, "run", "-q", "--no-save", tools / "initdb", "-N", "data", **user)
    launcher = box.start(heapwire, "run", "-q", "-o", "p.gz", tools / "postgres", "-D",
                         "data", "-F", "-k", box.folder, "-h", "", **user)
    server = ["-h", box.folder]
    eventually(lambda: not box.call(tools / "pg_isready", *server, status=None, **user).returncode)
    box.call(tools / "pgbench", *server, "-i", "postgres", **user)
    report = box.call(tools / "pgbench", *server, "-c", 4, "-t", 200, "postgres", **user).stdout
    assert "processed: 800/800" in report
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(PATIENCE) == 0
    images = processes(box, "p.gz")
    assert len(images) > 10 and not any(image.get("problem") for image in images)
    assert "PostgresMain" in folded(box, "p.gz", "total")


def test_a_parallel_make(box):
    units = [f"unit{number}" for number in range(6)]
    for unit in units:
        (box.folder / f"{unit}.c").write_text(f"int {unit}(void) {{ return 1; }}\n")
    (box.folder / "main.c").write_text("int unit3(void); int main(void) { return unit3(); }\n")
    (box.folder / "Makefile").write_text(
        f"all:\n\t$(MAKE) main\nmain: main.o {' '.join(unit + '.o' for unit in units)}\n"
    )
    result = box.record("make", "-s", "-j4")
    assert (result.stdout, result.stderr) == ("", "")
    box.call("./main", status=1)
    images = processes(box, result.profile)
    assert len(named(images, "cc1")) == len(named(images, "as")) == 7
    assert all(image["peak_rss_bytes"] > image["peak_bytes"] > 0 for image in named(images, "cc1"))
    assert not any(image.get("problem") for image in images)


def test_git(box):
    script = """
        rm -rf work copy; git init -q work; cd work
        for i in 1 2 3; do seq ${i}000 > file$i; git add .; git commit -qm "commit $i"; done
        git gc -q; git clone -q "file://$PWD" ../copy; git -C ../copy log --stat; git fsck"""
    identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in
                (("NAME", "test"), ("EMAIL", "test@localhost"), ("DATE", "2020-01-01T00:00Z"))}
    result = record_unchanged(box, "sh", "-ec", script, env=identity)
    assert "commit 3" in result.stdout
    images = processes(box, result.profile)
    assert len(named(images, "git")) > 10 and not any(image.get("problem") for image in images)
    assert box.json("info", result.profile)["peak_bytes"] > 200_000  # zlib's state alone


def test_node(box):
    script = """
        const kept = Buffer.alloc(50e6, 1);
        require("child_process").execFile("echo", [`${kept.length}`],
                                          (_, text) => console.log(text));
    """
    result = record_unchanged(box, "node", "-e", script, run=["--sample"])
    assert 50e6 < box.json("info", result.profile)["peak_bytes"] < 100e6


def test_a_rust_program(box):
    result = record_unchanged(box, program("run/words.rs"))
    assert box.json("info", result.profile)["allocations"] > 30000
    top = box.heapwire("top", result.profile, "--by", "live").stdout
    assert "words::build_table" in top and "words.rs:" in top
