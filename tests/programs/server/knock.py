"""knock.py SERVICE PATH, or SERVICE HOST PORT SOURCE: prints whether the service answers."""

import socket
import struct
import sys

GREETINGS = {
    "jdwp": b"JDWP-Handshake",
    "http": b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n",
    "adb": b"CNXN" + struct.pack("<4I", 0x01000001, 4096, 0, 0) + bytes(255 - b for b in b"CNXN"),
}
WELCOMES = {"jdwp": b"JDWP-Handshake", "http": b" 200 ", "adb": b"CNXN"}


def connect(place):
    if len(place) == 3:
        return socket.create_connection((place[0], int(place[1])), source_address=(place[2], 0))
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(place[0])
    return connection


def main(service, *place):
    try:
        with connect(place) as connection:
            connection.sendall(GREETINGS[service])
            answered = WELCOMES[service] in connection.recv(64)
    except (PermissionError, ConnectionResetError, BrokenPipeError):
        answered = False
    print("answered" if answered else "refused")


main(*sys.argv[1:])
