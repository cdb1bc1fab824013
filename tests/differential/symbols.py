"""Turns a reply into a flat map from paths to values, in which what rightly varies has a name in place of its value.

An id gets its name from the reply that issues it, so a later reply with another id still shows as a difference.
"""

import re
import time
from collections import Counter

from tests.differential.wire import NO_ID

CLOCK_TOLERANCE_MS = 600_000

# The field of each reply that issues an id, and the kind of that id.
ISSUED = {
    "InitProducerId": "ProducerId",
    "EndTxn": "ProducerId",
    "Fetch": "SessionId",
    "JoinGroup": "MemberId",
    "ConsumerGroupHeartbeat": "MemberId",
}
RANDOM_PART = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$|^[\w-]{22}$")

# Kafka gives most lists in hash order, so their items are matched by the first of these fields that they have.
IDENTITIES = (
    *("Name", "Topic", "TopicName", "ResourceName", "GroupId", "TransactionalId", "Key", "ApiKey", "TopicId"),
    *("PartitionIndex", "Partition", "Index", "NodeId", "BrokerId", "MemberId", "ProducerId", "BatchIndex"),
)
ORDERED = {"Batches", "Entries", "Synonyms", "DescribeTopicPartitions.Topics", "DescribeTopicPartitions.Partitions"}
SETS = {"Partitions", "SubscribedTopicNames", "UnknownStateFilters"}


class Symbols:
    def __init__(self, cluster):
        self.cluster = cluster
        self.topics = {}
        self.issued = {kind: {} for kind in ISSUED.values()}

    def learn(self, api, reply):
        if api == "CreateTopics" or api == "Metadata":
            for topic in reply.get("Topics", []):
                if topic.get("TopicId", NO_ID) != NO_ID and topic.ErrorCode == "NONE":
                    self.topics.setdefault(topic.TopicId, f"<id of {topic.Name}>")
        kind = ISSUED.get(api)
        value = reply.get(kind)
        if kind == "MemberId":
            value = (random := RANDOM_PART.search(value or "")) and random.group()
        if value not in {None, -1} and (kind, value) != ("SessionId", 0):
            self.issued[kind].setdefault(value, f"<{kind} {len(self.issued[kind]) + 1}>")

    def name(self, field, value):
        if isinstance(value, str):
            for member, symbol in self.issued["MemberId"].items():
                value = value.replace(member, symbol)
            return value.replace(self.cluster.id, "<cluster id>")
        if field == "TopicId":
            return self.topics.get(value, str(value))
        if field == "Port":
            listeners = {"port": self.cluster.nodes, "guarded port": self.cluster.guarded_nodes}
            ports = {at[1]: f"<{kind} of {node}>" for kind, nodes in listeners.items() for node, at in nodes.items()}
            return ports.get(value, value)
        if field == "FinalizedFeaturesEpoch" and value >= 0:
            return "<an epoch>"
        if field == "ControllerId" and value in self.cluster.nodes:
            return "<a broker>"
        if "Time" in field and isinstance(value, int) and abs(value - time.time() * 1000) < CLOCK_TOLERANCE_MS:
            return "<now>"
        return self.issued[field].get(value, value) if field in self.issued else value

    def identity(self, item):
        field = next((field for field in IDENTITIES if item.get(field) is not None), None)
        kind = f"{item['ResourceType']}:" if "ResourceType" in item else ""
        return f"{kind}{self.name(field, item[field])}" if field else ""

    def flatten(self, api, value, path="", field=""):
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from self.flatten(api, inner, f"{path}.{name}" if path else name, name)
        elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield path, "<list>"
            ordered = field in ORDERED or f"{api}.{field}" in ORDERED
            seen = Counter()
            for place, item in enumerate(value):
                key = place if ordered else self.identity(item)
                seen[key] += 1
                where = f"{path}[{key}]" if seen[key] == 1 else f"{path}[{key} #{seen[key]}]"
                yield where, "<item>"
                yield from self.flatten(api, item, where)
        elif isinstance(value, list):
            yield path, sorted(value) if field in SETS else value
        else:
            yield path, self.name(field, value)
