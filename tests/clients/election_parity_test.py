"""One script of operations, run on Kafka 3.9 with ZooKeeper and on `--profile kafka`, must elect the same leaders.

The topics hold every order of every set of replicas, so one order of kills covers them all.
"""

import os
import time
import unittest
from contextlib import closing
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from tests.differential.session import Connection, errors, wait_for
from tests.differential.wire import Protocol
from tools.scripts import maven
from tools.scripts.clusters import BROKER_IDS, Understudy
from tools.scripts.real_kafka import ZooKeeperKafka

SETTLE_TIMEOUT_S = 90
LOOK_INTERVAL_S = 0.2  # Looking more often takes a core from the brokers.
REQUEST_TIMEOUT_MS = 20000
UNCLEAN = "unclean.leader.election.enable"
PREFERRED_ELECTION, UNCLEAN_ELECTION = 0, 1
TOPIC_RESOURCE = 2

SETTINGS = {
    "zookeeper.session.timeout.ms": 3000,
    "auto.leader.rebalance.enable": "false",
    "controlled.shutdown.retry.backoff.ms": 100,
    "min.insync.replicas": 1,
}

ORDERS = {size: [list(order) for order in permutations(BROKER_IDS, size)] for size in (1, 2, 3)}
TARGETS = [order for orders in ORDERS.values() for order in orders]
# A topic's partitions all start with as many replicas, so each family has a topic for each count.
FAMILIES = {
    family: {f"{family}{size}": orders for size, orders in ORDERS.items()}
    for family in ("plain", "unclean", "asked", "later", "late")
}
# Each partition of these goes from one order to another.
MOVES = {f"moved{size}": list(product(orders, TARGETS)) for size, orders in ORDERS.items()}
FAMILIES["moved"] = {topic: [origin for origin, _ in moves] for topic, moves in MOVES.items()}


class Partition(NamedTuple):
    leader: int
    replicas: list[int]
    isr: list[int]  # Sorted, since Kafka keeps it in a set.
    adding: list[int]
    removing: list[int]


class Kafka(ZooKeeperKafka):
    def __init__(self):
        super().__init__(SETTINGS | {"log.cleaner.enable": "false", "zookeeper.connection.timeout.ms": 60000})

    def launch(self):
        super().launch()
        self.brokers = dict(zip(BROKER_IDS, self.processes[1:], strict=True))

    def java(self, heap, *arguments):
        """The run is too short to repay the optimising compiler or a sync."""
        options = ("-Xmx384M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dzookeeper.forceSync=no")
        return [
            "java",
            *options,
            f"-Djava.io.tmpdir={self.directory}",
            maven.LOG_WARNINGS,
            "-cp",
            self.class_path,
            *arguments,
        ]

    def fault(self, kind, node):
        if kind == "start":
            self.spawn(f"broker-{node}", self.java("", "kafka.Kafka", self.properties(node)))
            self.brokers[node] = self.processes[-1]
            return
        self.brokers[node].kill() if kind == "kill" else self.brokers[node].terminate()
        self.brokers[node].wait(SETTLE_TIMEOUT_S)


class Rehearsal(Understudy):
    def __init__(self):
        program = Path(os.environ["UNDERSTUDY_PROGRAM"])
        super().__init__(program, SETTINGS, ephemeral=True, options=["--profile", "kafka"])

    def fault(self, kind, node):
        self.command("fault", kind, f"broker:{node}")


class Operator:
    """Drives either cluster by Kafka's protocol. Each operation gives the error codes of its answer."""

    def __init__(self, cluster, protocol):
        self.cluster, self.protocol = cluster, protocol
        self.live = set(BROKER_IDS)
        self.topics = set()
        self.controller = None

    def ask(self, node, api, version, **fields):
        host, port = self.cluster.bootstrap.split(",")[BROKER_IDS.index(node)].split(":")
        with closing(Connection(self.protocol, (host, int(port)))) as connection:
            return connection.write(api, version, fields)()

    def fault(self, kind, node):
        self.cluster.fault(kind, node)
        self.live ^= {node}
        return {}

    def create(self, *families):
        topics = [
            {
                "Name": name,
                "NumPartitions": -1,
                "ReplicationFactor": -1,
                "Assignments": [{"PartitionIndex": index, "BrokerIds": order} for index, order in enumerate(orders)],
                "Configs": [{"Name": UNCLEAN, "Value": "true"}] if family == "unclean" else [],
            }
            for family in families
            for name, orders in FAMILIES[family].items()
            # Kafka 4, whose checks understudy makes, refuses a partition that has no live replica.
            if all(self.live & set(order) for order in orders)
        ]
        self.topics |= {topic["Name"] for topic in topics}
        reply = self.ask(self.controller, "CreateTopics", 7, Topics=topics, timeoutMs=REQUEST_TIMEOUT_MS)
        return {topic.Name: topic.ErrorCode for topic in reply.Topics}

    def allow_unclean(self, family):
        edit = [{"Name": UNCLEAN, "ConfigOperation": 0, "Value": "true"}]
        resources = [
            {"ResourceType": TOPIC_RESOURCE, "ResourceName": name, "Configs": edit} for name in FAMILIES[family]
        ]
        reply = self.ask(self.controller, "IncrementalAlterConfigs", 1, Resources=resources)
        return {each.ResourceName: each.ErrorCode for each in reply.Responses}

    def elect(self, kind, family=None):
        named = family and [
            {"Topic": name, "Partitions": list(range(len(orders)))} for name, orders in FAMILIES[family].items()
        ]
        fields = {"ElectionType": kind, "TopicPartitions": named, "TimeoutMs": REQUEST_TIMEOUT_MS}
        reply = self.ask(self.controller, "ElectLeaders", 2, **fields)
        results = reply.ReplicaElectionResults
        return {
            f"{topic.Topic}-{each.PartitionId}": each.ErrorCode for topic in results for each in topic.PartitionResult
        }

    def reassign(self, choose):
        """`choose` gives the new replicas from a partition's index and its target, or None to cancel, or [] to skip."""
        topics = [
            {
                "Name": name,
                "Partitions": [
                    {"PartitionIndex": index, "Replicas": choose(index, target)}
                    for index, (origin, target) in enumerate(moves)
                    # Kafka 3.9 refuses to add a dead broker. Kafka 4 and understudy wait for it.
                    if choose(index, target) != [] and set(choose(index, target) or ()) <= self.live | set(origin)
                ],
            }
            for name, moves in MOVES.items()
        ]
        reply = self.ask(self.controller, "AlterPartitionReassignments", 0, Topics=topics, TimeoutMs=REQUEST_TIMEOUT_MS)
        return {
            f"{topic.Name}-{each.PartitionIndex}": each.ErrorCode
            for topic in reply.Responses
            for each in topic.Partitions
        }

    def view_of(self, node):
        """Nothing unless the broker and the controller know just the live brokers."""
        metadata = self.ask(node, "Metadata", 12, Topics=None)
        self.controller = metadata.ControllerId
        if {broker.NodeId for broker in metadata.Brokers} != self.live or self.controller not in self.live:
            return None
        listed = self.ask(self.controller, "ListPartitionReassignments", 0, Topics=None, TimeoutMs=REQUEST_TIMEOUT_MS)
        if errors(listed) or {topic.Name for topic in metadata.Topics} != self.topics:
            return None
        moving = {
            (topic.Name, each.PartitionIndex): (sorted(each.AddingReplicas), sorted(each.RemovingReplicas))
            for topic in listed.Topics
            for each in topic.Partitions
        }
        return {
            f"{topic.Name}-{each.PartitionIndex}": Partition(
                each.LeaderId,
                each.ReplicaNodes,
                sorted(each.IsrNodes),
                *moving.get((topic.Name, each.PartitionIndex), ([], [])),
            )
            for topic in metadata.Topics
            for each in topic.Partitions
        }

    def is_at_rest(self, name, partition, unclean_families):
        live_replicas = self.live & set(partition.replicas)
        if partition.leader == -1:
            is_unclean = name.split("-")[0][:-1] in unclean_families
            return not self.live & set(partition.isr) and not (is_unclean and live_replicas)
        is_moving = partition.adding or partition.removing
        has_arrived = set(partition.replicas) - set(partition.removing) <= live_replicas
        return set(partition.isr) == live_replicas and not (is_moving and has_arrived)

    def settle(self, unclean_families):
        """Gives every partition, once the live brokers agree and nothing is left for the cluster to do."""

        def look():
            time.sleep(LOOK_INTERVAL_S)
            try:
                first, *others = (self.view_of(node) for node in sorted(self.live))
            except (OSError, AttributeError) as error:  # A broker that is starting refuses or closes connections.
                return repr(error), None
            if first is None or any(other != first for other in others):
                return "the brokers disagree", None
            return {
                name: each for name, each in first.items() if not self.is_at_rest(name, each, unclean_families)
            }, first

        obstacle, partitions = wait_for(look, lambda seen: not seen[0], SETTLE_TIMEOUT_S)
        if obstacle:
            raise AssertionError(
                f"{type(self.cluster).__name__} did not settle: {obstacle}\n{self.cluster.log_tails()}"
            )
        return partitions


def run_script(cluster, protocol):
    """Gives each step's name, its answer and the partitions after it."""
    operator = Operator(cluster, protocol)
    unclean_families = {"unclean"}
    operator.settle(unclean_families)

    def step(name, answer):
        return name, answer, operator.settle(unclean_families)

    yield step("create", operator.create("plain", "unclean", "asked", "later", "moved"))
    yield step("kill 1", operator.fault("kill", 1))
    yield step("create while 1 is dead", operator.create("late"))
    yield step("kill 2", operator.fault("kill", 2))
    yield step("start 1, which is out of sync", operator.fault("start", 1))
    yield step("ask for unclean elections", operator.elect(UNCLEAN_ELECTION, "asked"))
    unclean_families.add("later")
    yield step("allow unclean elections", operator.allow_unclean("later"))
    yield step("ask for some preferred elections", operator.elect(PREFERRED_ELECTION, "plain"))
    yield step("start 2", operator.fault("start", 2))
    if operator.controller != 3:
        raise AssertionError(f"broker 3 was left alone, but the controller is {operator.controller}")
    yield step("kill 3, the controller", operator.fault("kill", 3))
    yield step("reassign, where a target with 3 must wait", operator.reassign(lambda _, target: target))
    yield step("cancel half", operator.reassign(lambda index, _: None if index % 2 else []))
    yield step("shut down 1", operator.fault("stop", 1))
    yield step("start 3", operator.fault("start", 3))
    yield step("start 1, which ends the reassignments", operator.fault("start", 1))
    yield step(
        "reassign with every broker live", operator.reassign(lambda index, _: TARGETS[(index * 4 + 1) % len(TARGETS)])
    )
    yield step("ask for all preferred elections", operator.elect(PREFERRED_ELECTION))
    yield step("shut down 2, the controller", operator.fault("stop", 2))


def differences(kafka, ours):
    return {
        name: (kafka.get(name), ours.get(name)) for name in sorted(kafka | ours) if kafka.get(name) != ours.get(name)
    }


class ElectionParity(unittest.TestCase):
    maxDiff = 4000

    def test_each_step_gives_kafkas_leaders_and_isrs(self):
        with Kafka() as kafka:
            protocol = Protocol(kafka.clients_jar)
            kafka.launch()
            expected = list(run_script(kafka, protocol))
        with Rehearsal() as rehearsal:
            rehearsal.launch()
            for (name, *theirs), (_, *ours) in zip(expected, run_script(rehearsal, protocol), strict=True):
                for kafkas_part, our_part in zip(theirs, ours, strict=True):
                    self.assertEqual(differences(kafkas_part, our_part), {}, f"(Kafka's, ours) after: {name}")
