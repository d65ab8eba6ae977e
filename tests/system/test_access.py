"""Who gets in, tried as other users and, for TCP, in a network namespace of our own."""

import os
import shutil
import socket
import struct
from pathlib import Path

import pytest

from harness import BUILD, HEAPWIRE, PROGRAMS, eventually
from puppet import Puppet, announced_port
from wire import HANDSHAKE, Wire, chunk, packet, string

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

ROOT, OWNER, STRANGER, OVERFLOW = 0, 40001, 40002, 65534
PYTHON = ["/usr/bin/python3", "-I", "-S", "-c"]
KNOCK = (PROGRAMS / "server/knock.py").read_text()
# From the ranges that are reserved for documentation.
ADDRESSES = ["192.0.2.1", "192.0.2.127", "192.0.2.128", "2001:db8::1", "2001:db8:0:1::1"]
SERVICES = ["jdwp", "http", "adb"]
CONTENTS_REQUEST = packet(1, chunk("HWHD", b"\0\1" + string("")))


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


class Machine:
    """A network namespace, and a copy of heapwire that any user can run."""

    def __init__(self, box):
        self.box = box
        setup = ["ip link set lo up"] + [f"ip address add {a} dev lo" for a in ADDRESSES]
        holder = box.start("unshare", "--net", "sh", "-ec", "; ".join([*setup, "echo", "read _"]))
        assert holder.stdout.readline(), holder.stderr.read()
        self.inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]

        os.chown(box.folder, OWNER, OWNER)
        box.folder.chmod(0o755)
        (box.folder / ".libs").mkdir()
        shutil.copy(BUILD / ".libs/libheapwire-preload.so", box.folder / ".libs")
        self.heapwire = shutil.copy(HEAPWIRE, box.folder)
        self.program = shutil.copy(Puppet.path(), box.folder)

    def run(self, *options, user=OWNER, wrapper=(), **more):
        command = [*wrapper, self.heapwire, "run", "-q", "--no-save", *options, self.program]
        return Puppet(self.box, command=command, prefix=self.inside + as_user(user), **more)

    def serve(self, service, host, *options):
        """Starts a service as the owner, and returns its port."""
        address = f"[{host}]:0" if ":" in host else f"{host}:0"
        if service != "adb":
            option = "--http" if service == "http" else "--listen"
            return self.run(option, address, *options).announced_port()
        command = [self.heapwire, "adb", "--listen", address, *options]
        return announced_port(self.box.start(*self.inside, *as_user(OWNER), *command).stderr)

    def answers(self, user, service, *place):
        knock = self.box.call(*self.inside, *as_user(user), *PYTHON, KNOCK, service, *place)
        return {"answered\n": True, "refused\n": False}[knock.stdout]

    def call(self, user, *arguments, **options):
        return self.box.call(*self.inside, *as_user(user), self.heapwire, *arguments, **options)


@pytest.fixture
def machine(box):
    return Machine(box)


def test_the_unix_socket_admits_its_user_and_root_whatever_its_mode(machine):
    puppet = machine.run(umask=0)
    path = Path(puppet.socket)
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    expected = {OWNER: True, ROOT: True, STRANGER: False}
    assert {user: machine.answers(user, "jdwp", path) for user in expected} == expected

    path.parent.chmod(0o777)
    path.chmod(0o777)
    assert {user: machine.answers(user, "jdwp", path) for user in expected} == expected
    assert "another user" in puppet.finish()


def test_no_port_opens_unless_asked_for_and_a_bare_port_is_loopback(machine):
    def listening():
        lines = machine.box.call(*machine.inside, "ss", "-Hltn").stdout.splitlines()
        return [line.split()[3] for line in lines]

    machine.run()
    assert listening() == []
    machine.run("--listen", "7700")
    assert listening() == ["127.0.0.1:7700"]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("service", SERVICES)
def test_loopback_admits_the_same_user_and_root(machine, service, host):
    port = machine.serve(service, host)
    expected = {OWNER: True, ROOT: True, STRANGER: False, OVERFLOW: False}
    assert {user: machine.answers(user, service, host, port, host) for user in expected} == expected


@pytest.mark.parametrize("service", SERVICES)
def test_allow_covers_loopback_too(machine, service):
    port = machine.serve(service, "127.0.0.1", "--allow", "127.0.0.2")
    assert machine.answers(STRANGER, service, "127.0.0.1", port, "127.0.0.2")
    assert not machine.answers(STRANGER, service, "127.0.0.1", port, "127.0.0.3")


@pytest.mark.parametrize("service", SERVICES)
def test_other_addresses_need_a_range_that_holds_them(machine, service):
    port = machine.serve(service, "::", "--allow", "192.0.2.0/25", "--allow", "2001:DB8::/64")
    admitted = [a for a in ADDRESSES if machine.answers(OWNER, service, a, port, a)]
    assert admitted == ["192.0.2.1", "192.0.2.127", "2001:db8::1"]
    assert machine.answers(OWNER, service, "127.0.0.1", port, "127.0.0.1")
    assert not machine.answers(STRANGER, service, "127.0.0.1", port, "127.0.0.1")


@pytest.mark.parametrize("address", ["0.0.0.0:7700", "[::]:7700", "192.0.2.1:7700"])
def test_an_outside_address_without_allow_is_an_error(machine, address):
    for status, *command in [
        (125, "run", "--listen", address, "true"),
        (125, "run", "--http", address, "true"),
        (1, "adb", "--listen", address),
    ]:
        (line,) = machine.call(OWNER, *command, status=status).stderr.splitlines()
        assert "--allow" in line


@pytest.mark.parametrize("linger", [0, 1], ids=["closed", "reset"])
def test_a_stranger_who_closes_at_once_is_not_taken_for_root(machine, linger):
    puppet = machine.run("--listen", "7700")
    enable = HANDSHAKE + packet(1, chunk("REAE", b"\1"))
    hit_and_run = (
        "import socket; s = socket.create_connection(('127.0.0.1', 7700));"
        f"s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, {struct.pack('ii', linger, 0)});"
        f"s.sendall({enable}); s.close()"
    )
    with puppet.server_stopped():
        machine.box.call(*machine.inside, *as_user(STRANGER), *PYTHON, hit_and_run)
    assert "enabled=0" in machine.call(OWNER, "chunk", "127.0.0.1:7700", "REAQ").stdout
    assert "refused" in puppet.finish()


def test_unmapped_users_are_not_taken_for_the_overflow_user(machine):
    # In there we are 65534, and so seems every user that the namespace does not map.
    wrapper = ["unshare", f"--map-user={OVERFLOW}", f"--map-group={OVERFLOW}"]
    machine.run("--listen", "7700", wrapper=wrapper)
    assert not machine.answers(STRANGER, "jdwp", "127.0.0.1", 7700, "127.0.0.1")


def test_the_overflow_user_itself_gets_in_where_all_are_mapped(machine):
    os.chown(machine.box.folder, OVERFLOW, OVERFLOW)
    machine.run("--listen", "7700", user=OVERFLOW)
    assert machine.answers(OVERFLOW, "jdwp", "127.0.0.1", 7700, "127.0.0.1")


def test_a_crowd_of_strangers_cannot_lock_the_owner_out(machine):
    wrapper = ["prlimit", "--nofile=128:128"]
    machine.run("--listen", "7700", "--allow", "127.0.0.1", wrapper=wrapper)
    crowd = (
        "import socket; crowd = [socket.create_connection(('127.0.0.1', 7700)) for _ in range(50)];"
        "crowd[-1].recv(1); print(flush=True); input()"
    )
    assert machine.box.start(*machine.inside, *as_user(STRANGER), *PYTHON, crowd).stdout.readline()
    assert not machine.answers(STRANGER, "jdwp", "127.0.0.1", 7700, "127.0.0.1")
    assert machine.answers(OWNER, "jdwp", "127.0.0.1", 7700, "127.0.0.1")


def test_block_contents_go_to_the_owner_only(machine):
    machine.run("--listen", "7700", "--allow", "127.0.0.1").tell("hold 1 64")
    dump = ["dump", "127.0.0.1:7700", "--format", "hprof", "-o", "-"]
    assert machine.call(STRANGER, *dump, text=False).stdout.startswith(b"JAVA PROFILE")
    refused = machine.call(STRANGER, *dump, "--contents", status=1)
    assert "owner" in refused.stderr and not refused.stdout
    assert machine.call(OWNER, *dump, "--contents", text=False).stdout.startswith(b"JAVA PROFILE")


def test_whoever_comes_through_the_adb_device_is_not_the_owner(box):
    puppet = Puppet(box)
    device = box.start(HEAPWIRE, "adb", "--listen", "0")
    with socket.create_connection(("127.0.0.1", announced_port(device.stderr))) as adb:
        stream = adb.makefile("rb")

        def send(command, first, second, payload=b""):
            magic = bytes(255 - byte for byte in command)
            adb.sendall(struct.pack("<4sIIII4s", command, first, second, len(payload), 0, magic))
            adb.sendall(payload)

        def receive():
            command, first, _, size = struct.unpack("<4sIII8x", stream.read(24))
            return command, first, stream.read(size)

        send(b"CNXN", 0x01000001, 4096, b"host::")
        receive()
        send(b"OPEN", 1, 0, b"jdwp:%d\0" % puppet.pid)
        channel = receive()[1]
        send(b"WRTE", 1, channel, HANDSHAKE + CONTENTS_REQUEST)
        heard = b""
        while len(heard) < 14 + 15:
            command, _, payload = receive()
            heard += payload
            if command == b"WRTE":
                send(b"OKAY", 1, channel)
    assert heard[25:29] == b"FAIL"
    with puppet.wire() as direct:
        direct.send(CONTENTS_REQUEST)
        assert direct.receive().data.startswith(b"HWPC")


def plant_foreign(folder):
    folder.mkdir(0o777)
    folder.chmod(0o777)
    os.chown(folder, STRANGER, STRANGER)


def plant_link(folder):
    (folder.parent / "elsewhere").mkdir(0o700)
    os.chown(folder.parent / "elsewhere", OWNER, OWNER)
    folder.symlink_to("elsewhere")


def plant_open(folder):
    folder.mkdir(0o755)
    (folder / "something").touch()
    os.chown(folder, OWNER, OWNER)


@pytest.mark.parametrize(
    "plant, cause",
    [(plant_foreign, "another user"), (plant_link, "link"), (plant_open, "chmod 700")],
)
def test_a_planted_runtime_folder_is_refused_before_the_program_starts(machine, plant, cause):
    folder = machine.box.folder / f"heapwire-{OWNER}"
    plant(folder)
    env = {"HEAPWIRE_DIR": "", "TMPDIR": str(machine.box.folder)}
    result = machine.call(OWNER, "run", "--no-save", "echo", "started", env=env, status=125)
    (line,) = result.stderr.splitlines()
    assert cause in line and str(folder) in line and not result.stdout
    assert not list(folder.glob("*.sock"))


def test_an_empty_folder_of_ones_own_is_closed_and_used(box):
    folder = Path(box.env["HEAPWIRE_DIR"])
    folder.mkdir(0o755)
    Puppet(box)
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_socket_that_claims_anothers_pid_is_not_believed(machine):
    box = machine.box
    folder = Path(box.env["HEAPWIRE_DIR"])
    plant_foreign(folder)
    victim = box.start(*as_user(OWNER), "cat")
    listen = (
        "import os, socket; os.umask(0); a, b = (socket.socket(socket.AF_UNIX) for _ in 'ab');"
        f"a.bind('{folder}/{victim.pid}-cat.sock'); b.bind('{folder}/%d-own.sock' % os.getpid());"
        "a.listen(); b.listen(); print(flush=True); input()"
    )
    impostor = box.start(*as_user(STRANGER), *PYTHON, listen)
    assert impostor.stdout.readline()
    assert [row["name"] for row in box.json("ps")] == ["own"]
    assert machine.call(OWNER, "ps", "--json").stdout.strip() == "[]"
    for user in (OWNER, ROOT):
        assert "not being watched" in machine.call(user, "info", victim.pid, status=1).stderr


def test_a_process_is_served_under_its_real_pid_not_the_one_it_sees(box):
    command = [HEAPWIRE, "run", "-q", "--no-save", "unshare", "--pid", "--fork", Puppet.path()]
    launcher = box.start(*command)
    assert launcher.stdout.readline() == "1\n"
    (row,) = eventually(lambda: [row for row in box.json("ps") if row["name"] == "puppet"])
    assert Path(f"/proc/{row['pid']}/exe").resolve() == Puppet.path()
    with Wire(row["socket"]) as wire:
        assert wire.pid() == row["pid"]


def test_output_files_are_private_whatever_the_umask(machine):
    puppet = machine.run()
    commands = [["dump", puppet.pid, "-o", name] for name in ("a.pb.gz", "b.hprof", "c.alloc")]
    commands += [["report", puppet.pid, "-o", "d.html"], ["run", "-o", "e.pb.gz", "true"]]
    for command in commands:
        machine.call(OWNER, *command, umask=0)
        name = command[command.index("-o") + 1]
        assert (machine.box.folder / name).stat().st_mode & 0o777 == 0o600
