"""JDWP and DDM on a bare socket, written apart from heapwire's own codecs."""

import socket
import struct
from collections import namedtuple

from harness import PATIENCE

HANDSHAKE = b"JDWP-Handshake"
DDM = 0xC701

# `code` is a reply's error, or a command's set and number. A chunk's `type` is "" if it is empty.
Packet = namedtuple("Packet", "id is_reply code data")
Chunk = namedtuple("Chunk", "type payload")


def packet(number, data=b"", code=DDM, is_reply=False):
    return struct.pack(">IIBH", 11 + len(data), number, 0x80 * is_reply, code) + data


def chunk(kind, payload=b""):
    return kind.encode() + struct.pack(">I", len(payload)) + payload


def string(text):
    units = text.encode("utf-16-be")
    return struct.pack(">I", len(units) // 2) + units


def take_string(data, offset=0):
    """Returns the text and the offset after it."""
    end = offset + 4 + 2 * struct.unpack_from(">I", data, offset)[0]
    return data[offset + 4:end].decode("utf-16-be"), end


def chunk_of(received):
    data = received.data
    assert not data or len(data) == 8 + struct.unpack_from(">I", data, 4)[0]
    return Chunk(data[:4].decode(), data[8:])


def socket_of(box, pid):
    """The path of the socket that serves a process."""
    return next(row["socket"] for row in box.json("ps") if row["pid"] == int(pid))


class Wire:
    """A connection to a socket's path or a (host, port), or over a socket that is given."""

    def __init__(self, where, greet=True):
        if isinstance(where, socket.socket):
            self.socket = where
        elif isinstance(where, tuple):
            self.socket = socket.create_connection(where)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(str(where))
        self.socket.settimeout(PATIENCE)
        self.stream = self.socket.makefile("rb")
        self.events = []
        self.number = 0
        if greet:
            self.send(HANDSHAKE)
            assert self.read(len(HANDSHAKE)) == HANDSHAKE

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def read(self, size):
        """Returns fewer bytes only if the connection has ended."""
        try:
            return self.stream.read(size)
        except ConnectionResetError:
            return b""

    def receive(self):
        """The next packet, or None if the connection has ended."""
        if not (header := self.read(11)):
            return None
        length, number, flags, code = struct.unpack(">IIBH", header)
        data = self.read(length - 11)
        assert len(data) == length - 11, "the packet was cut short"
        return Packet(number, flags == 0x80, code, data)

    def command(self, code, data=b""):
        """Sends any command and returns the reply's packet. Events meanwhile join `events`."""
        self.number += 1
        self.send(packet(self.number, data, code))
        while not (received := self.receive()).is_reply:
            self.events.append(chunk_of(received))
        assert received.id == self.number
        return received

    def ask(self, kind, payload=b""):
        reply = self.command(DDM, chunk(kind, payload))
        assert reply.code == 0
        return chunk_of(reply)

    def event(self, kind):
        """Takes the oldest event of this type, waiting for one if need be."""
        while not (found := [event for event in self.events if event.type == kind]):
            self.events.append(chunk_of(self.receive()))
        self.events.remove(found[0])
        return found[0].payload

    def pid(self):
        return struct.unpack_from(">I", self.ask("HELO", b"\0\0\0\1").payload, 4)[0]
