"""Seeded operations against ZooKeeper's port and against Debian's ZooKeeper, whose answers and events must agree.

The client here is a bare one, so that it sees each frame in the order in which the server sent it.
"""

import io
import os
import random
import socket
import struct
import time
import unittest
from pathlib import Path

from tests.clients.installing import DEBIAN_ZOOKEEPER
from tools.scripts.clusters import READY_TIMEOUT_S, Cluster, Understudy, free_ports
from tools.scripts.real_kafka import write_properties

SEEDS = range(8)
STEPS = 500

CREATE, DELETE, EXISTS, GET_DATA, SET_DATA, GET_ACL, SET_ACL, GET_CHILDREN, SYNC = range(1, 10)
PING, GET_CHILDREN_2, CHECK, MULTI, CREATE_2 = range(11, 16)
REMOVE_WATCHES, MULTI_READ, CLOSE = 18, 22, -11
SET_WATCHES, GET_EPHEMERALS, COUNT_DESCENDANTS, ADD_WATCH = 101, 103, 104, 106

# The fields of each answer, as methods of Session.
ANSWERS = {
    CREATE: "text",
    CREATE_2: "text stat",
    EXISTS: "stat",
    GET_DATA: "text stat",
    SET_DATA: "stat",
    GET_ACL: "acl stat",
    SET_ACL: "stat",
    GET_CHILDREN: "names",
    GET_CHILDREN_2: "names stat",
    SYNC: "text",
    MULTI: "parts",
    MULTI_READ: "parts",
    GET_EPHEMERALS: "names",
    COUNT_DESCENDANTS: "number",
    ADD_WATCH: "number",
}

# ZooKeeper 3.8 keeps only one kind of watch for a session and a path, so each kind has its own sessions.
ONE_SHOT, PERSISTENT, RECURSIVE = (0, 1), 2, 3
OPEN_ACL = [(31, "world", "anyone")]
# Each allows everything, since understudy enforces none.
ACLS = [OPEN_ACL, [*OPEN_ACL, (1, "ip", "10.0.0.0/8")], [], [(31, "world", "me")], [(31, "nonsense", "x")]]


def encode(value: object) -> bytes:
    match value:
        case None:
            return encode(-1)
        case bool():
            return bytes([value])
        case int():
            return struct.pack(">i", value)
        case str():
            return encode(len(value.encode())) + value.encode()
        case list():
            return encode(len(value)) + encode(tuple(value))
        case tuple():
            return b"".join(map(encode, value))
    return value


class Session:
    """Gives what it reads with each zxid as the step that made it, and each session id as its number."""

    def __init__(self, server: "Server") -> None:
        self.server = server
        self.id, self.password = 0, bytes(16)
        self.events = []
        self.connect()

    def connect(self) -> None:
        host, port = self.server.address.split(":")
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.input = self.socket.makefile("rb")
        self.send(0, bytes(8), 30_000, struct.pack(">q", self.id), len(self.password), self.password, False)
        self.receive()
        _, self.timeout_ms, self.id = self.take(">iiq")
        self.password = self.frame.read(self.number())
        self.server.owners.setdefault(self.id, len(self.server.owners))

    def disconnect(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, *fields: object) -> None:
        body = encode(fields)
        self.socket.sendall(encode(len(body)) + body)

    def receive(self) -> None:
        (size,) = struct.unpack(">i", self.input.read(4))
        self.frame = io.BytesIO(self.input.read(size))

    def call(self, opcode: int, *fields: object) -> tuple:
        """Gives the events that came first, the error, the answer, and any bytes left over."""
        self.send({PING: -2, SET_WATCHES: -8}.get(opcode, 1), opcode, *fields)
        events = []
        while True:
            self.receive()
            xid, zxid, error = self.take(">iqi")
            if xid != -1:
                break
            events.append((error, self.number(), self.number(), self.text()))
        self.server.saw(zxid)
        return events, xid, error, None if error else self.answer(opcode), self.frame.read()

    def answer(self, opcode: int) -> list:
        return [getattr(self, field)() for field in ANSWERS.get(opcode, "").split()]

    def take(self, layout: str) -> tuple:
        return struct.unpack(layout, self.frame.read(struct.calcsize(layout)))

    def number(self) -> int:
        return self.take(">i")[0]

    def text(self) -> str | None:
        size = self.number()
        return None if size < 0 else self.frame.read(size).decode()

    def names(self) -> list:
        return sorted(self.text() for _ in range(self.number()))

    def acl(self) -> list:
        return [(self.number(), self.text(), self.text()) for _ in range(self.number())]

    def stat(self) -> tuple:
        czxid, mzxid, ctime, mtime, *versions, owner, size, children, pzxid = self.take(">qqqqiiiqiiq")
        steps = [self.server.steps[zxid] for zxid in (czxid, mzxid, pzxid)]
        return steps, 0 < ctime <= mtime, versions, self.server.owners[owner], size, children

    def parts(self) -> list:
        parts = []
        while not (header := self.take(">i?i"))[1]:
            parts.append((header, self.number() if header[0] == -1 else self.answer(header[0])))
        return parts


class Server:
    def __init__(self, address: str) -> None:
        self.address = address
        self.step = 0
        self.steps = {}
        self.zxids = {}
        self.owners = {0: 0}
        self.sessions = [Session(self) for _ in range(4)]

    def saw(self, zxid: int) -> None:
        self.steps.setdefault(zxid, self.step)
        self.zxids[self.step] = zxid

    def perform(self, who: int, opcode: int, *fields: object) -> tuple:
        self.step += 1
        session = self.sessions[who]
        if opcode == SET_WATCHES:
            session.disconnect()
            session.connect()
            fields = (struct.pack(">q", self.zxids[max(self.step - fields[0], 1)]), *fields[1:])
        outcome = session.call(opcode, *fields)
        if opcode == CLOSE:
            session.disconnect()
            self.sessions[who] = Session(self)
        events = [each.call(PING)[0] for each in self.sessions]
        if opcode == CLOSE:
            # A session's znodes go in no fixed order, and whether it hears of that itself is a race.
            return outcome[1:], [sorted(each) for each in events]
        return outcome, events, self.sessions[who].timeout_ms

    def close(self) -> None:
        for session in self.sessions:
            session.disconnect()


class Operations:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.root = f"/seed-{seed}"

    def path(self) -> str:
        return "/".join([self.root, *self.random.choices(["a", "bé"], k=self.random.choice([0, 1, 1, 2, 2, 3]))])

    def request(self, opcode: int) -> tuple:
        pick = self.random.choice
        data, version, path = pick([None, "", "one", "three"]), pick([-1, -1, -1, 0, 1]), self.path()
        if opcode in (CREATE, CREATE_2):
            flags = 0 if path == self.root else pick([0] * 10 + [1, 1, 2, 3])
            return path, data, pick([OPEN_ACL] * 20 + ACLS), flags
        fields = {
            DELETE: (version,),
            CHECK: (version,),
            SET_DATA: (data, version),
            SET_ACL: (pick(ACLS), version),
            REMOVE_WATCHES: (pick([1, 2, 3]),),
        } | dict.fromkeys((EXISTS, GET_DATA, GET_CHILDREN, GET_CHILDREN_2), (pick([True, False]),))
        return path, *fields.get(opcode, ())

    def multi(self, opcodes: list[int]) -> tuple:
        chosen = self.random.choices(opcodes, k=self.random.choice([1, 2, 2, 3]))
        return *((opcode, False, -1, self.request(opcode)) for opcode in chosen), -1, True, -1

    def draw(self) -> tuple:
        pick = self.random.choice
        who = pick(ONE_SHOT)
        common = [CREATE, CREATE_2, DELETE, DELETE, SET_DATA, EXISTS, GET_DATA, GET_CHILDREN, GET_CHILDREN_2, MULTI]
        # Not checkWatches, which in ZooKeeper 3.8.0 also finds other sessions' watches.
        rare = [GET_ACL, SET_ACL, SYNC, REMOVE_WATCHES, MULTI_READ, CLOSE, SET_WATCHES]
        opcode = pick([*common * 3, *rare, GET_EPHEMERALS, COUNT_DESCENDANTS, ADD_WATCH])
        if opcode == MULTI:
            return who, opcode, *self.multi([CREATE, DELETE, SET_DATA, CHECK])
        if opcode == MULTI_READ:
            return who, opcode, *self.multi([GET_DATA, GET_CHILDREN])
        if opcode == CLOSE:
            return pick([*ONE_SHOT, PERSISTENT, RECURSIVE]), opcode
        if opcode == SET_WATCHES:
            return who, opcode, pick([1, 5, 50]), *([self.path(), self.path()] for _ in range(3))
        if opcode == ADD_WATCH:
            who = pick([PERSISTENT, RECURSIVE])
            return who, opcode, self.path(), int(who == RECURSIVE)
        return who, opcode, *self.request(opcode)


class DebianZooKeeper(Cluster):
    def launch(self) -> None:
        (port,) = free_ports(1)
        self.address = f"127.0.0.1:{port}"
        settings = {
            "dataDir": self.directory / "data",
            "clientPortAddress": "127.0.0.1",
            "clientPort": port,
            "admin.enableServer": "false",
            "forceSync": "no",
        }
        properties = write_properties(self.directory / "zoo.cfg", settings)
        self.spawn("zookeeper", [*DEBIAN_ZOOKEEPER, "org.apache.zookeeper.server.ZooKeeperServerMain", properties])
        deadline = time.monotonic() + READY_TIMEOUT_S
        while self.pids and not self.serves(port):
            assert time.monotonic() < deadline, self.log_tails()
            time.sleep(0.1)

    @staticmethod
    def serves(port: int) -> bool:
        try:
            with socket.create_connection(("127.0.0.1", port), timeout=2) as probe:
                probe.sendall(b"srvr")
                return probe.recv(100).startswith(b"Zookeeper version")
        except OSError:
            return False


class ZooKeeperDifferential(unittest.TestCase):
    maxDiff = None

    def test_answers_and_events_agree(self) -> None:
        real = self.enterContext(DebianZooKeeper())
        ours = self.enterContext(Understudy(Path(os.environ["UNDERSTUDY_PROGRAM"]), ephemeral=True))
        real.launch()
        ours.launch()
        errors, event_kinds = set(), set()
        for seed in SEEDS:
            with self.subTest(seed=seed):
                operations = Operations(seed)
                servers = [Server(real.address), Server(ours.zookeeper)]
                for server in servers:
                    self.addCleanup(server.close)
                    server.perform(0, PING)
                for step in range(STEPS):
                    operation = operations.draw()
                    expected, found = (server.perform(*operation) for server in servers)
                    self.assertEqual(expected, found, f"step {step}: {operation}")
                    errors.add(found[0][-3])
                    event_kinds.update(event[1] for events in found[1] for event in events)
        self.assertEqual(errors, {0, -101, -103, -108, -110, -111, -114, -121})
        self.assertEqual(event_kinds, {1, 2, 3, 4})
