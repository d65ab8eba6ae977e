"""`run --http`: pprof endpoints and metrics for real scrapers, and who gets an answer."""

import contextlib
import gzip
import http.client
import json
import os
import re
import resource
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from browsing import MIB, Shop, collector, shop
from harness import PATIENCE, eventually

PATHS = ["/", "/data.json", "/metrics", "/debug/pprof/heap", "/debug/pprof/allocs"]
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be a second user")


def fetch(server, path, method="GET", headers=None, body=None):
    """Returns the response, with its body as `body`."""
    address = server if isinstance(server, tuple) else (server.host, server.port)
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=PATIENCE)) as connection:
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def connect(server):
    return socket.create_connection((server.host, server.port), PATIENCE)


def connect_as_nobody(server):
    """A socket belongs to whoever made it."""
    os.seteuid(NOBODY)
    try:
        return connect(server)
    finally:
        os.seteuid(0)


def exchange(connection, request):
    with connection, contextlib.suppress(ConnectionError):
        connection.sendall(request)
        return connection.makefile("rb").read()
    return b""


def metric(server, name):
    text = fetch(server, "/metrics").body.decode()
    return int(re.search(rf'^heapwire_{name}{{.*heap="malloc".*}} (\d+)$', text, re.M)[1])


def pprof_top(box, *arguments):
    """The sample type, and each function's cumulative bytes."""
    text = box.call("go", "tool", "pprof", "-top", "-unit=B", "-nodefraction=0", *arguments).stdout
    rows = re.findall(r"(-?\d+)B +[\d.]+% +(\S+)$", text, re.M)
    return re.search(r"Type: (\w+)", text)[1], {name: int(size) for size, name in rows}


def test_pprof_fetches_both_endpoints(box):
    server = Shop(box)
    kind, sizes = pprof_top(box, server.url + "debug/pprof/heap")
    assert kind == "inuse_space"
    assert (sizes["stock_shelves"], sizes["take_order"]) == (3 * MIB, MIB)
    assert "hold_sale" not in sizes

    kind, sizes = pprof_top(box, server.url + "debug/pprof/allocs?gc=1")
    assert kind == "alloc_space"
    assert (sizes["hold_sale"], sizes["greet_customers"]) == (4 * MIB, 5000 * 48)
    assert pprof_top(box, server.url + "debug/pprof/heap?heap=mmap")[1]["main"] == 2 * MIB

    response = fetch(server, "/debug/pprof/allocs")
    assert response.getheader("Content-Type") == "application/octet-stream"
    assert response.getheader("Content-Encoding") is None and gzip.decompress(response.body)
    refusal = box.call("go", "tool", "pprof", server.url + "debug/pprof/profile", status=None)
    assert refusal.returncode and "/debug/pprof/heap" in refusal.stderr


def test_seconds_gives_the_change_over_that_time(box):
    server = Shop(box)
    change = box.folder / "change.pb.gz"
    with connect(server) as waiting:
        waiting.sendall(b"GET /debug/pprof/heap?seconds=2 HTTP/1.0\r\n\r\n")
        # Requests reach the worker in order, so the span has begun once a later one is answered.
        assert metric(server, "live_bytes") // MIB == 4
        server.order()
        change.write_bytes(waiting.makefile("rb").read().split(b"\r\n\r\n", 1)[1])
    sizes = pprof_top(box, change)[1]
    assert sizes["take_order"] == MIB and "stock_shelves" not in sizes


def test_prometheus_scrapes_the_figures_of_a_process_with_a_hostile_name(box):
    server = Shop(box, command=[shutil.copy(shop(), box.folder / 'a"} 1\\\nb{')])
    server.order()
    box.call("promtool", "check", "metrics", input=fetch(server, "/metrics").body.decode())

    job = {
        "job_name": "heapwire",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}],
    }
    (box.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    prometheus = box.start(
        "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series",
        "--web.listen-address=127.0.0.1:0",
    )
    listening = re.compile(r"Listening on.* address=127.0.0.1:(\d+)")
    while not (found := listening.search(prometheus.stderr.readline())):
        assert prometheus.poll() is None

    def query(expression):
        response = fetch(("127.0.0.1", int(found[1])), f"/api/v1/query?query={quote(expression)}")
        return response.status == 200 and json.loads(response.body)["data"]["result"]

    info = box.json("info", server.pid)
    (series,) = eventually(lambda: query('heapwire_live_bytes{heap="malloc"}'), "a scrape")
    assert int(series["value"][1]) == info["live_bytes"] > 5 * MIB
    assert series["metric"]["pid"] == str(server.pid)
    assert series["metric"]["process"] == 'a"} 1\\\\x0ab{'
    (series,) = query('heapwire_allocations_total{heap="malloc"}')
    assert int(series["value"][1]) == info["allocations"]
    assert int(query("heapwire_resident_bytes")[0]["value"][1]) > 5 * MIB


def test_the_metrics_cover_a_runtime_and_say_what_is_sampled(box):
    server = Shop(box, "--sample=64K", command=[collector()])
    box.heapwire("chunk", server.pid, "HPGC")
    assert metric(server, "sample_interval_bytes") == 65536
    text = fetch(server, "/metrics").body.decode()
    box.call("promtool", "check", "metrics", input=text)
    assert re.search(r'^heapwire_live_bytes{.*heap="objects",backing="mmap"} [1-9]', text, re.M)
    assert re.search(r'^heapwire_collections_total{.*collector="semispace"} [1-9]', text, re.M)


def test_a_process_that_has_ended_leaves_the_metrics_but_not_the_allocations(box):
    server = Shop(box, command=["sh", "-c", f"{shop()} </dev/null >/dev/null; exec {shop()}"])
    live = f'pid="{server.pid}",process="shop",heap="malloc",backing="system"'

    def series():
        text = fetch(server, "/metrics").body.decode()
        return re.findall(r'^heapwire_live_bytes{(.*heap="malloc".*)}', text, re.M)

    eventually(lambda: series() == [live], "the first shop to be seen to end")
    assert pprof_top(box, server.url + "debug/pprof/allocs")[1]["hold_sale"] == 8 * MIB
    assert pprof_top(box, server.url + "debug/pprof/heap")[1]["stock_shelves"] == 3 * MIB
    data = json.loads(fetch(server, "/data.json").body)
    assert data["processes"][data["process"]]["running"]


def test_it_is_read_only_and_serves_no_block_contents(box):
    server = Shop(box)
    allocations = metric(server, "allocations_total")
    for path in PATHS:
        response = fetch(server, path)
        body = gzip.decompress(response.body) if "pprof" in path else response.body
        assert response.status == 200 and b"secret recipe" not in body
        assert response.getheader("X-Content-Type-Options") == "nosniff"
        assert response.getheader("Access-Control-Allow-Origin") is None
        assert fetch(server, path, "HEAD").status == 200
        for method in ("POST", "PUT", "DELETE"):
            assert fetch(server, path, method, body=b"x").status == 405
    assert exchange(connect(server), b"HEAD / HTTP/1.0\r\n\r\n").endswith(b"\r\n\r\n")
    assert metric(server, "allocations_total") == allocations


def test_only_names_that_no_web_site_can_hold_are_answered(box):
    server = Shop(box)
    own = ["localhost", "LOCALHOST.", "127.0.0.1", "[::1]", socket.gethostname()]
    for host in own + [f"{name}:{server.port}" for name in own]:
        assert fetch(server, "/metrics", headers={"Host": host}).status == 200, host
    foreign = ["evil.example", "localhost.evil.example", "127.0.0.1.example:80", "", "x" * 2000]
    for host, path in zip(foreign, PATHS):
        response = fetch(server, path, headers={"Host": host})
        assert response.status == 403 and b"host name" in response.body, host


def test_a_bad_request_gets_a_reason_and_harms_no_other(box):
    server = Shop(box)
    for path, status, words in [
        ("/etc/passwd", 404, "/metrics"),
        ("/metrics/../x", 404, "/metrics"),
        ("/debug/pprof/heap?pid=1", 404, "no process 1"),
        ("/debug/pprof/heap?heap=%3Cb%3E%0A", 404, "no heap named '<b>\\x0a'"),
        ("/debug/pprof/heap?pid=me", 400, "process id"),
        ("/debug/pprof/heap?seconds=-1", 400, "seconds"),
        ("/debug/pprof/heap?seconds=9999", 400, "3600"),
    ]:
        response = fetch(server, path)
        assert (response.status, response.getheader("Content-Type")[:10]) == (status, "text/plain")
        assert words in response.body.decode() and response.body.count(b"\n") == 1

    for request in [
        b"JDWP-Handshake\0\xff\r\n\r\n",
        b"GET /" + b"a" * 100000,
        b"GET / HTTP/1.1\r\n" + b"Header: value\r\n" * 10000,
        b"GET / HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n",
    ]:
        assert b" 200 " not in exchange(connect(server), request)[:20]
    for _ in range(20):
        with connect(server) as hasty:
            hasty.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            hasty.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert fetch(server, "/metrics").status == 200
    server.close()


def test_clients_past_the_limit_wait_their_turn(box):
    server = Shop(box)

    def descriptors():
        return len(os.listdir(f"/proc/{server.launcher.pid}/fd"))

    before = descriptors()
    idle = [connect(server) for _ in range(300)]
    eventually(lambda: descriptors() >= before + 250, "the connections to be accepted")
    assert box.json("info", server.pid)["live_bytes"] > 4 * MIB
    assert descriptors() <= before + 260
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda one: exchange(one, b"GET /metrics HTTP/1.0\r\n\r\n"), idle))
    assert all(reply.startswith(b"HTTP/1.0 200") for reply in replies)


def test_a_client_is_served_once_there_are_descriptors_again(box):
    server = Shop(box)
    limits = resource.prlimit(server.launcher.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.launcher.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = connect(server)
    waiting.settimeout(0.3)
    waiting.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
    with pytest.raises(TimeoutError):
        waiting.recv(1)
    resource.prlimit(server.launcher.pid, resource.RLIMIT_NOFILE, limits)
    waiting.settimeout(PATIENCE)
    assert exchange(waiting, b"").startswith(b"HTTP/1.0 200")
    server.close()
    assert "accept" not in server.launcher.stderr.read()


def test_the_run_ends_while_requests_wait(box):
    server = Shop(box)
    waiting = [connect(server) for _ in range(5)]
    for connection in waiting[:4]:
        connection.sendall(b"GET /debug/pprof/heap?seconds=3000 HTTP/1.0\r\n\r\n")
    metric(server, "live_bytes")
    assert fetch(server, "/debug/pprof/heap?seconds=1").status == 503
    server.close()
    assert not any(b" 200 " in exchange(connection, b"") for connection in waiting)


def test_a_port_in_use_or_an_open_address_stops_the_run_before_it_starts(box):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, words in [(taken.getsockname()[1], "in use"), ("0.0.0.0:0", "--allow")]:
            result = box.heapwire("run", "--http", address, "echo", "started", status=125)
            assert words in result.stderr and result.stderr.count("\n") == 1 and not result.stdout


@as_root
@pytest.mark.parametrize("host, network", [("127.0.0.1", "127.0.0.0/8"), ("[::1]", "::1")])
def test_another_user_needs_allow(box, host, network):
    server = Shop(box, http=f"{host}:0")
    for path in PATHS:
        reply = exchange(connect_as_nobody(server), f"GET {path} HTTP/1.0\r\n\r\n".encode())
        assert reply.startswith(b"HTTP/1.0 403") and b"--allow" in reply and b"shop" not in reply
    server.close()
    server = Shop(box, "--allow", network, http=f"{host}:0")
    assert b"shop" in exchange(connect_as_nobody(server), b"GET /metrics HTTP/1.0\r\n\r\n")


@as_root
def test_strangers_cannot_crowd_out_the_owner(box):
    server = Shop(box)
    with contextlib.ExitStack() as strangers:
        for _ in range(400):
            last = strangers.enter_context(connect_as_nobody(server))
        assert last.recv(1) == b""
        assert fetch(server, "/metrics").status == 200


def test_a_path_that_looks_like_a_host_does_not_stand_in_for_the_header(box):
    server = Shop(box)
    for path in ("//localhost/metrics", "//127.0.0.1/", "http://localhost/metrics"):
        response = fetch(server, path, headers={"Host": f"other.example:{server.port}"})
        assert response.status == 403 and b"shop" not in response.body
    assert fetch(server, "//metrics").status == 404
