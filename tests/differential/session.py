"""What a case talks to: one cluster, and a transcript of the replies that are to be compared."""

import socket
import struct
import time
import uuid
from dataclasses import dataclass

from tests.differential.batches import read_batches
from tests.differential.symbols import Symbols
from tests.differential.wire import Struct
from tools.scripts.clusters import BROKER_IDS

PATIENCE_S = 60
POLL_S = 0.05
CLIENT_ID = "differential"
PASSWORD = "secret"
CLOSED = Struct(Connection="closed")

# These say only "not yet". When they appear is a matter of timing, so the request is sent again.
PASSING_ERRORS = {"COORDINATOR_LOAD_IN_PROGRESS", "CONCURRENT_TRANSACTIONS"}

CASES = []


def case(function):
    """Registers a function that takes a Session. It runs once on each system, at the same time as other cases."""
    CASES.append(function)
    return function


def alone(function):
    """Marks a case that would disturb others or be disturbed by them, and so runs by itself."""
    function.alone = True
    return function


class CaseError(Exception):
    """A case could not get as far as its next request."""


class NotServedError(Exception):
    """A case needs an API that one of the systems does not advertise."""


def errors(value):
    """Every error code in a reply."""
    if isinstance(value, list):
        return set().union(*map(errors, value))
    if not isinstance(value, dict):
        return set()
    own = {inner for name, inner in value.items() if name.endswith("ErrorCode") or name == "Connection"}
    return (own - {"NONE"}) | errors(list(value.values()))


def succeeded(reply):
    return not errors(reply)


def wait_for(attempt, holds, patience_s=PATIENCE_S):
    """Gives the first result that `holds`, or the last one."""
    deadline = time.monotonic() + patience_s
    while not holds(result := attempt()) and time.monotonic() < deadline:
        time.sleep(POLL_S)
    return result


class Connection:
    def __init__(self, protocol, address):
        self.protocol = protocol
        self.socket = socket.create_connection(address, timeout=PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.correlation_id = 0

    def close(self):
        self.stream.close()
        self.socket.close()

    def write(self, api, version, fields, damage=None):
        """Sends a request, and gives a function that reads its reply."""
        self.correlation_id += 1
        correlation_id = self.correlation_id
        frame = self.protocol.encode_request(api, version, correlation_id, CLIENT_ID, fields)
        frame = damage(frame) if damage else frame
        self.socket.sendall(struct.pack(">i", len(frame)) + frame)
        return lambda: self.read(api, version, correlation_id)

    def read(self, api, version, correlation_id):
        try:
            size = self.stream.read(4)
        except ConnectionResetError:
            size = b""
        if not size:
            return CLOSED
        reply = self.protocol.decode_response(api, version, correlation_id, self.stream.read(int.from_bytes(size)))
        for topic in reply.Responses if api == "Fetch" else []:
            for partition in topic.Partitions:
                partition["Records"] = None if partition.Records is None else read_batches(partition.Records)
        return reply


def nodes_at(bootstrap):
    addresses = [(host, int(port)) for host, port in (each.split(":") for each in bootstrap.split(","))]
    return dict(zip(BROKER_IDS, addresses, strict=True))


class Target:
    """A running cluster, once all its brokers answer."""

    def __init__(self, protocol, bootstrap, guarded):
        """`guarded` has the addresses of the listener that demands a login."""
        self.protocol = protocol
        self.nodes, self.guarded_nodes = nodes_at(bootstrap), nodes_at(guarded)
        addresses = list(self.nodes.values())
        for address in addresses:
            metadata = wait_for(
                lambda address=address: self.probe(address, "Metadata", 2),
                lambda reply: len(reply.get("Brokers", [])) == len(addresses),
            )
            if metadata is CLOSED:
                raise CaseError(f"The broker at {address} does not answer.")
        self.id = metadata.ClusterId
        self.versions = {
            protocol.names[api.ApiKey]: range(api.MinVersion, api.MaxVersion + 1)
            for api in self.probe(addresses[0], "ApiVersions", 0).ApiKeys
        }

    def probe(self, address, api, version):
        try:
            connection = Connection(self.protocol, address)
        except ConnectionRefusedError:
            return CLOSED
        try:
            return connection.write(api, version, {})()
        finally:
            connection.close()


@dataclass
class Request:
    api: str
    node: int
    fields: dict


@dataclass
class Exchange:
    label: str
    api: str
    version: int
    fields_set: set
    errors: set
    reply: dict


@dataclass(frozen=True)
class Topic:
    name: str
    id: uuid.UUID


class Session:
    def __init__(self, target, common_versions, prefix):
        self.target, self.common_versions, self.prefix = target, common_versions, prefix
        self.symbols = Symbols(target)
        self.transcript = []
        self.chosen_versions = {}
        self.idle = {node: [] for node in target.nodes}
        self.connections = []
        self.user = None

    def close(self):
        for connection in self.connections:
            connection.close()

    def name(self, suffix=""):
        """A name for a topic, group or transaction that no other case uses."""
        return f"{self.prefix}-{suffix}"

    def owns(self, name):
        return name.startswith(self.name())

    def version(self, api):
        """The version that requests use: the newest, except inside `each_version` or after `use`."""
        if api not in self.common_versions:
            raise NotServedError(api)
        return self.chosen_versions.get(api, self.common_versions[api][-1])

    def use(self, **versions):
        self.chosen_versions |= versions

    def each_version(self, api, since=0, until=None):
        before = self.version(api)
        for version in self.common_versions[api]:
            if version >= since and (until is None or version <= until):
                self.chosen_versions[api] = version
                yield version
        self.chosen_versions[api] = before

    def log_in(self, user):
        """Later requests are this user's, and not a super user's."""
        self.close()
        self.user, self.idle = user, {node: [] for node in self.idle}

    def connect(self, node, *, guarded=False):
        nodes = self.target.guarded_nodes if guarded or self.user else self.target.nodes
        connection = Connection(self.target.protocol, nodes[node])
        self.connections.append(connection)
        if self.user:
            connection.write("SaslHandshake", 1, {"Mechanism": "PLAIN"})()
            connection.write("SaslAuthenticate", 2, {"AuthBytes": f"\0{self.user}\0{PASSWORD}".encode()})()
        return connection

    def start(self, request, *, damage=None, after=None):
        """Sends a request whose reply may be held back, and gives a function that waits for the reply.

        `after` is a request that gets no reply, to go first on the same connection.
        """
        idle = self.idle[request.node]
        connection = idle.pop() if idle else self.connect(request.node)
        if after:
            connection.write(after.api, self.version(after.api), after.fields)
        read = connection.write(request.api, self.version(request.api), request.fields, damage)

        def finish():
            reply = read()
            if reply is not CLOSED:
                idle.append(connection)
                self.symbols.learn(request.api, reply)
            return reply

        return finish

    def ask(self, request, until=None, **options):
        """Sends a request without comparing its reply, again and again if `until` is given and does not hold."""
        return wait_for(
            lambda: self.start(request, **options)(),
            lambda reply: not errors(reply) & PASSING_ERRORS and (until is None or until(reply)),
        )

    def prepare(self, request, until=None):
        """Sends a request that only sets the scene, and must succeed."""
        reply = self.ask(request, until)
        if not (until or succeeded)(reply):
            raise CaseError(f"{request} gave {reply}")
        return reply

    def check(self, label, request, *, view=None, **options):
        """Sends a request and has its reply compared. `view` first names what only the case knows to vary."""
        return self.note(label, request, self.ask(request, **options), view)

    def sweep(self, label, request, since=0, until=None, view=None):
        """Checks a request in each version of its API."""
        for _ in self.each_version(request.api, since, until):
            self.check(label, request, view=view)

    def note(self, label, request, reply, view=None):
        api, version = request.api, self.version(request.api)
        if view and reply is not CLOSED:
            view(reply)
        fields_set = set(self.target.protocol.request(api, version).field_paths(request.fields))
        flat = dict(self.symbols.flatten(api, reply))
        self.transcript.append(Exchange(label, api, version, fields_set, errors(reply), flat))
        return reply
