"""The requests and scenes that cases of several APIs share. Keyword arguments in CamelCase are Kafka's own fields."""

import uuid

from tests.differential.batches import batch
from tests.differential.session import Request, Topic, succeeded
from tools.scripts.clusters import BROKER_IDS

INT16_MAX, INT32_MAX, INT64_MAX = (1 << 15) - 1, (1 << 31) - 1, (1 << 63) - 1
TIMEOUT_MS = 30_000
LATEST, EARLIEST = -1, -2
GROUP, TRANSACTION = 0, 1

MISSING = Topic("missing", uuid.UUID(int=0xBAD))
BADLY_NAMED = Topic("bad name!", uuid.UUID(int=0xBAD2))


def request(api, node=1, **fields):
    return Request(api, node, fields)


def new_topic(name, *replicas, configs=None, **fields):
    """One list of replicas for each partition."""
    return {
        "Name": name,
        "NumPartitions": -1,
        "ReplicationFactor": -1,
        "Assignments": [{"PartitionIndex": index, "BrokerIds": each} for index, each in enumerate(replicas)],
        "Configs": [{"Name": key, "Value": value} for key, value in (configs or {}).items()],
    } | fields


def metadata(*names, node=1, **fields):
    usual = {"Topics": [{"Name": name} for name in names], "AllowAutoTopicCreation": False}
    return request("Metadata", node, **usual | fields)


def await_topic(k, name, partition_count=1):
    """Waits until every broker knows the partitions and each leader serves its own."""

    def complete(reply):
        return succeeded(reply) and len(reply.Topics[0].Partitions) >= partition_count

    for node in BROKER_IDS:
        (found,) = k.prepare(metadata(name, node=node), until=complete).Topics
    topic = Topic(name, found.get("TopicId"))
    for partition in found.Partitions:
        k.prepare(list_offsets(topic, LATEST, partition.PartitionIndex, partition.LeaderId), until=succeeded)
    return topic


def make_topic(k, suffix="topic", *replicas, configs=None):
    """By default one partition, on broker 1 alone."""
    replicas = replicas or [[1]]
    k.prepare(request("CreateTopics", Topics=[new_topic(k.name(suffix), *replicas, configs=configs)]))
    return await_topic(k, k.name(suffix), len(replicas))


def produce_data(topic, *records, first=0):
    """One value of `records` for each partition."""
    partitions = [{"Index": index, "Records": each} for index, each in enumerate(records, first)]
    return {"Name": topic.name, "TopicId": topic.id, "PartitionData": partitions}


def produce(topic, records=None, partition=0, node=1, **fields):
    data = produce_data(topic, batch() if records is None else records, first=partition)
    return request("Produce", node, **{"Acks": -1, "TimeoutMs": TIMEOUT_MS, "TopicData": [data]} | fields)


def fetch_topic(topic, *partitions):
    usual = {"Partition": 0, "PartitionMaxBytes": 1 << 20}
    return {"Topic": topic.name, "TopicId": topic.id, "Partitions": [usual | each for each in partitions or [{}]]}


def fetch(topic, offset=0, node=1, partition=None, **fields):
    wanted = fetch_topic(topic, {"FetchOffset": offset} | (partition or {}))
    return request("Fetch", node, **{"Topics": [wanted]} | fields)


def list_offsets(topic, timestamp, partition=0, node=1, epoch=-1, **fields):
    wanted = {"PartitionIndex": partition, "Timestamp": timestamp, "CurrentLeaderEpoch": epoch}
    usual = {"ReplicaId": -1, "TimeoutMs": TIMEOUT_MS, "Topics": [{"Name": topic.name, "Partitions": [wanted]}]}
    return request("ListOffsets", node, **usual | fields)


def find_coordinator(key, key_type=GROUP, node=1):
    return request("FindCoordinator", node, Key=key, KeyType=key_type, CoordinatorKeys=[key])


def coordinator(k, key, key_type=GROUP):
    reply = k.prepare(find_coordinator(key, key_type), until=succeeded)
    return reply.get("Coordinators", [reply])[0].NodeId


def other_than(node):
    return node % len(BROKER_IDS) + 1


def moved(original, node):
    """The same request, for another broker."""
    return Request(original.api, node, original.fields)


def only_own(k, field, key):
    """A view that drops from a list of everything in the cluster what other cases made."""
    return lambda reply: reply.update({field: [item for item in reply[field] if k.owns(item[key])]})


def await_internal_topics(k):
    """Has the coordinators' topics made, and waits until they are served."""
    for key_type, name in (GROUP, "__consumer_offsets"), (TRANSACTION, "__transaction_state"):
        coordinator(k, "any", key_type)
        await_topic(k, name)
