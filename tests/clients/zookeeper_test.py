"""kazoo and zkCli browse, watch and edit a live cluster's znodes."""

import json
import queue
import socket
import subprocess

from tests.clients.driving import PATIENCE_S, ClientTest
from tests.clients.installing import DEBIAN_ZOOKEEPER, import_kazoo
from tools.scripts.processes import run

ORDERS = "/brokers/topics/orders"
STATE = f"{ORDERS}/partitions/0/state"


def partitions(**entry: object) -> bytes:
    return json.dumps({"version": 1, "partitions": [{"topic": "orders", "partition": 0, **entry}]}).encode()


class ZooKeeperClients(ClientTest):
    def setUp(self) -> None:
        super().setUp()
        self.kazoo = import_kazoo()
        self.zk = self.connect()
        self.cluster.command("topics", "--create", "--topic", "orders", "--replica-assignment", "1:2")
        self.cluster.command("produce", "--topic", "orders", "--count", "10")

    def connect(self):
        client = self.kazoo.client.KazooClient(
            self.cluster.zookeeper, connection_retry={"max_tries": -1, "max_delay": 0.2}
        )
        client.start(PATIENCE_S)
        self.addCleanup(client.close)
        self.addCleanup(client.stop)
        return client

    def read(self, path: str) -> dict:
        return json.loads(self.zk.get(path)[0])

    def await_orders(self, **expected: object) -> None:
        def holds() -> bool:
            found = self.cluster.command("status", "--topic", "orders")["partitions"]
            return bool(found) and (expected | {"high_watermark": 10}).items() <= found[0].items()

        self.wait_until(f"orders-0 had {expected}", holds)

    def say(self, word: bytes) -> str:
        host, port = self.cluster.zookeeper.split(":")
        with socket.create_connection((host, int(port)), PATIENCE_S) as connection, connection.makefile() as answer:
            connection.sendall(word)
            connection.shutdown(socket.SHUT_WR)
            return answer.read()

    def test_kazoo_browses_and_watches(self) -> None:
        self.assertEqual(sorted(self.zk.get_children("/brokers/ids")), ["1", "2", "3"])
        self.assertIn(self.read("/brokers/ids/2")["endpoints"][0].removeprefix("PLAINTEXT://"), self.cluster.bootstrap)
        self.assertEqual(self.read(ORDERS)["partitions"], {"0": [1, 2]})
        self.assertEqual(self.say(b"ruok\n"), "imok")
        self.assertIn("Mode: standalone\n", self.say(b"srvr"))
        self.assertIn("zk_ephemerals_count\t4\n", self.say(b"mntr"))
        self.assertEqual(self.zk.server_version(), (3, 8, 0))

        leaders = queue.Queue()
        self.zk.DataWatch(STATE, lambda data, _: leaders.put(json.loads(data)["leader"]))
        self.assertEqual(leaders.get(timeout=PATIENCE_S), 1)
        self.cluster.command("fault", "kill", "broker:1")
        self.assertEqual(leaders.get(timeout=PATIENCE_S), 2)

    def test_kazoo_keeps_its_session_and_lock_while_zookeeper_restarts(self) -> None:
        self.assertTrue(self.zk.Lock("/locks/mine").acquire(timeout=PATIENCE_S))
        session, states = self.zk.client_id, queue.Queue()
        self.zk.add_listener(states.put)
        self.cluster.command("fault", "power-cut", "zookeeper")
        self.heal()
        self.assertEqual([states.get(timeout=PATIENCE_S) for _ in range(2)], ["SUSPENDED", "CONNECTED"])
        self.assertEqual(self.zk.client_id, session)

        rival = self.connect().Lock("/locks/mine")
        self.assertFalse(rival.acquire(blocking=False))
        with self.assertRaises(self.kazoo.exceptions.ConnectionLoss):
            self.zk.create("/large", bytes(1 << 20))
        self.assertEqual([states.get(timeout=PATIENCE_S) for _ in range(2)], ["SUSPENDED", "CONNECTED"])
        self.zk.stop()
        self.assertTrue(rival.acquire(timeout=PATIENCE_S))

    def test_kazoo_starts_the_controllers_work(self) -> None:
        epoch = self.read("/controller_epoch")
        self.zk.delete("/controller")
        self.zk.create("/admin/reassign_partitions", partitions(replicas=[3, 1]))
        self.wait_until("the reassignment ended", lambda: not self.zk.exists("/admin/reassign_partitions"))
        self.await_orders(replicas=[3, 1], leader=1)
        self.assertEqual(self.read("/controller_epoch"), epoch + 1)

        self.zk.create("/admin/preferred_replica_election", partitions())
        self.await_orders(leader=3)
        self.zk.create("/admin/delete_topics/orders")
        self.wait_until("orders was deleted", lambda: not self.zk.get_children("/admin/delete_topics"))
        self.assertEqual(self.zk.get_children("/brokers/topics"), [])

    def test_kazoo_edits_take_effect_or_are_put_back(self) -> None:
        self.zk.set(ORDERS, json.dumps(self.read(ORDERS) | {"partitions": {"0": [3, 2]}}).encode())
        self.await_orders(replicas=[3, 2], leader=3)
        state = self.zk.get(STATE)[0]
        self.zk.set(STATE, json.dumps(json.loads(state) | {"leader": 1}).encode())
        self.wait_until("the state was put back", lambda: self.zk.get(STATE)[0] == state)
        self.assertIn(STATE, run([self.cluster.binary, "events", "--control", self.cluster.control]))
        with self.assertRaises(self.kazoo.exceptions.NoAuthError):
            self.zk.set("/controller_epoch", b"0")

    def test_zkcli(self) -> None:
        script = [
            "ls /brokers/ids",
            f"get -s {STATE}",
            "create /notes",
            "get -w /notes",
            "set /notes hello",
            "addWatch /notes",
            "create -s -e /notes/n-",
            "getEphemerals /notes",
            "getAllChildrenNumber /notes",
            "getAcl /notes",
            "deleteall /notes",
            "removewatches /notes -a",
            "create -c /container",
            f'set {ORDERS} {{"partitions":{{"0":[2,1]}}}}',
            "delete /controller",
            "quit",
        ]
        command = [*DEBIAN_ZOOKEEPER, "org.apache.zookeeper.ZooKeeperMain", "-server", self.cluster.zookeeper]
        printed = subprocess.run(
            command,
            input="\n".join(script) + "\n",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE_S,
            check=False,
        ).stdout
        for expected in [
            "[1, 2, 3]",
            '"leader":1,',
            "dataVersion = 0",
            "null\n",
            "type:NodeDataChanged path:/notes",
            "type:NodeCreated path:/notes/n-0000000000",
            "[/notes/n-0000000000]",
            "'world,'anyone",
            "type:NodeDeleted path:/notes\n",
            "Unimplemented for /container",
        ]:
            self.assertIn(expected, printed)
        self.await_orders(replicas=[2, 1])
