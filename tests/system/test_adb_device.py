"""The adb device under strain, against a server that is slow, old or broken."""

import socket
import struct
from collections import namedtuple
from pathlib import Path

import pytest

from android import Host
from harness import HEAPWIRE, PATIENCE
from wire import HANDSHAKE, chunk, packet

Message = namedtuple("Message", "command first second payload")
VERSION, OLD_VERSION = 0x01000001, 0x01000000


def message(command, first=0, second=0, payload=b"", size=None):
    [word] = struct.unpack("<I", command)
    size = len(payload) if size is None else size
    return struct.pack("<6I", word, first, second, size, 0, word ^ 0xFFFFFFFF) + payload


class Server:
    """Plays the adb server's part."""

    def __init__(self, device, version=VERSION, limit=4096, greet=True):
        self.socket = socket.create_connection(device.address, PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.version, self.limit = version, limit
        if greet:
            self.send(b"CNXN", version, limit, b"host::")
            assert self.receive().payload.startswith(b"device::")

    def send(self, *fields):
        self.socket.sendall(message(*fields))

    def receive(self):
        command, first, second, size, checksum, _ = struct.unpack("<4s5I", self.stream.read(24))
        payload = self.stream.read(size)
        assert size <= self.limit and (self.version == VERSION or checksum == sum(payload))
        return Message(command, first, second, payload)

    def open(self, ours, service):
        """Returns the device's id for the stream, or 0 if it refuses."""
        self.send(b"OPEN", ours, 0, service.encode() + b"\0")
        answer = self.receive()
        assert answer[:3] in ((b"OKAY", answer.first, ours), (b"CLSE", 0, ours))
        return answer.first

    def read_all(self, ours, service):
        theirs, text = self.open(ours, service), b""
        while (received := self.receive())[:3] == (b"WRTE", theirs, ours):
            text += received.payload
            self.send(b"OKAY", ours, theirs)
        assert received[:3] == (b"CLSE", theirs, ours)
        return text.decode()

    def is_dropped(self):
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True


@pytest.fixture
def device(box):
    process = box.start(HEAPWIRE, "adb", "--listen", "0")
    host, port = process.stderr.readline().split()[-1].split(":")
    process.address = (host, int(port))
    return process


def peak_memory(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def test_a_stream_waits_for_each_acknowledgement_and_delays_no_other(box, device):
    host = Host(box, run=["--recent"])
    host.tell("blocks", 65535, 16)
    server = Server(device, OLD_VERSION)
    theirs = server.open(1, f"jdwp:{host.pid}")
    before = peak_memory(device.pid)
    server.send(b"WRTE", 1, theirs, HANDSHAKE + packet(7, chunk("REAL")) * 100)
    assert server.receive() == (b"OKAY", theirs, 1, b"")
    data = server.receive().payload

    # Any further write on the first stream would turn up among these.
    assert box.json("info", host.pid)["live_objects"] >= 65535
    for ours in range(2, 50):
        assert server.read_all(ours, "jdwp") == f"{host.pid}\n"
    assert peak_memory(device.pid) - before < 2 << 20

    while len(data) < 18 or len(data) < 14 + struct.unpack_from(">I", data, 14)[0]:
        server.send(b"OKAY", 1, theirs)
        data += server.receive().payload
    assert data[25:29] == b"REAL" and struct.unpack_from(">H", data, 36) == (65535,)


def test_a_server_that_never_reads_takes_bounded_memory(device):
    server = Server(device)
    before = peak_memory(device.pid)
    server.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(100000):
            server.socket.sendall(message(b"OPEN", 1, 0, b"sync:\0") * 1000)
    assert "[ro.build.version.sdk]: [25]" in Server(device).read_all(1, "shell:getprop")
    assert peak_memory(device.pid) - before < 8 << 20


def test_a_stream_ends_with_its_process(box, device):
    host = Host(box)
    server = Server(device)
    theirs = server.open(1, f"jdwp:{host.pid}")
    for byte in message(b"WRTE", 1, theirs, HANDSHAKE):
        server.socket.sendall(bytes([byte]))
    assert [server.receive(), server.receive()] == [
        (b"OKAY", theirs, 1, b""),
        (b"WRTE", theirs, 1, HANDSHAKE),
    ]
    server.send(b"OKAY", 1, theirs)
    host.end()
    assert server.receive() == (b"CLSE", theirs, 1, b"")
    for command in (b"CLSE", b"OKAY", b"WRTE"):
        server.send(command, 1, theirs)
    assert server.read_all(2, "shell:echo foo") == "foo\n"


def test_other_services_are_refused(device):
    server = Server(device)
    port = device.address[1]
    for service in ("", "sync:", f"tcp:{port}", "root:", "jdwp:", "jdwp:-1", "jdwp:1x", "x" * 4000):
        assert server.open(1, service) == 0


def test_streams_are_limited_and_their_places_reused(device):
    server = Server(device)
    opened = []
    while theirs := server.open(len(opened) + 1, "track-jdwp"):
        assert server.receive().payload == b"0000"
        opened.append(theirs)
    assert len(set(opened)) == 4096
    server.send(b"CLSE", 1, opened[0])
    assert server.open(5000, "track-jdwp") not in (0, *opened)


@pytest.mark.parametrize(
    "greet, broken",
    [
        (True, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
        (True, message(b"WRTE", 1, 1, size=2**31)),
        (True, message(b"WHAT")),
        (True, message(b"OPEN", 0, 0, b"jdwp\0")),
        (False, message(b"OPEN", 1, 0, b"jdwp\0")),
        (False, message(b"CNXN", VERSION, 0)),
    ],
    ids=["magic", "size", "command", "stream id", "no greeting", "no payload"],
)
def test_a_broken_message_ends_that_connection_only(device, greet, broken):
    bystander, server = Server(device), Server(device, greet=greet)
    server.socket.sendall(broken)
    assert server.is_dropped()
    assert bystander.read_all(1, "jdwp") == ""


def test_bad_addresses_get_one_line(box, device):
    for options, status, cause in [
        (["--listen", device.address[1]], 1, "in use"),
        (["--listen", "0.0.0.0:0"], 1, "--allow"),
        (["--listen", "seventy"], 2, "not an address"),
        (["--allow", "everybody"], 2, "everybody"),
    ]:
        [line] = box.heapwire("adb", *options, status=status).stderr.splitlines()
        assert cause in line
