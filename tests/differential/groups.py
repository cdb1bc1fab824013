"""A consumer group of either protocol, as its members would drive it."""

import struct

from tests.differential.requests import TIMEOUT_MS, coordinator, request

SESSION_MS = 120_000
NO_USER_DATA = struct.pack(">i", -1)


def encode_name(topic):
    return struct.pack(">h", len(topic.name)) + topic.name.encode()


def encode_partitions(topics, partitions):
    indexes = struct.pack(f">i{len(partitions)}i", len(partitions), *partitions)
    return struct.pack(">i", len(topics)) + b"".join(encode_name(topic) + indexes for topic in topics)


def subscription(*topics, owning=()):
    """What a classic consumer sends with JoinGroup, in version 1."""
    names = b"".join(map(encode_name, topics))
    return struct.pack(">hi", 1, len(topics)) + names + NO_USER_DATA + encode_partitions(owning and topics, owning)


def assignment(topic, *partitions):
    """What a classic consumer gets from SyncGroup, in version 1."""
    return struct.pack(">h", 1) + encode_partitions([topic], partitions) + NO_USER_DATA


def protocols(*names, metadata=None):
    return [{"Name": name, "Metadata": metadata or subscription()} for name in names]


def offsets(topic, *partitions):
    usual = {"PartitionIndex": 0, "CommittedOffset": 5, "CommittedMetadata": ""}
    return {"Name": topic.name, "TopicId": topic.id, "Partitions": [usual | each for each in partitions or [{}]]}


def owned(topic, *partitions):
    return [{"TopicId": topic.id, "Partitions": list(partitions)}]


class Group:
    """Methods named for an API build its request, and the others act."""

    def __init__(self, k, suffix="group", *, name=None):
        self.k = k
        self.name = k.name(suffix) if name is None else name
        self.node = coordinator(k, self.name)

    def request(self, api, **fields):
        return request(api, self.node, **{"GroupId": self.name} | fields)

    def join(self, member="", **fields):
        usual = {"SessionTimeoutMs": SESSION_MS, "RebalanceTimeoutMs": TIMEOUT_MS, "ProtocolType": "consumer"}
        return self.request("JoinGroup", MemberId=member, **usual | {"Protocols": protocols("range")} | fields)

    def sync(self, member, generation, assignments=None, **fields):
        shares = [{"MemberId": each, "Assignment": share} for each, share in (assignments or {}).items()]
        usual = {"ProtocolType": "consumer", "ProtocolName": "range", "Assignments": shares}
        return self.request("SyncGroup", MemberId=member, GenerationId=generation, **usual | fields)

    def heartbeat(self, member, generation, **fields):
        return self.request("Heartbeat", MemberId=member, GenerationId=generation, **fields)

    def leave(self, member, instance=None):
        members = [{"MemberId": member, "GroupInstanceId": instance, "Reason": "done"}]
        return self.request("LeaveGroup", MemberId=member, Members=members)

    def describe(self, **fields):
        return request("DescribeGroups", self.node, Groups=[self.name], **fields)

    def delete(self):
        return request("DeleteGroups", self.node, GroupsNames=[self.name])

    def commit(self, *topics, member="", generation=-1, **fields):
        fields |= {"MemberId": member, "GenerationIdOrMemberEpoch": generation}
        return self.request("OffsetCommit", Topics=list(topics), **fields)

    def committed(self, topic=None, partitions=(0,), member=None, epoch=-1, **fields):
        """Without a topic, everything."""
        by_name = topic and [{"Name": topic.name, "PartitionIndexes": list(partitions)}]
        by_either = topic and [by_name[0] | {"TopicId": topic.id}]
        group = {"GroupId": self.name, "MemberId": member, "MemberEpoch": epoch, "Topics": by_either}
        return self.request("OffsetFetch", Topics=by_name, Groups=[group], **fields)

    def delete_offsets(self, topic, *partitions):
        topics = [{"Name": topic.name, "Partitions": [{"PartitionIndex": index} for index in partitions]}]
        return self.request("OffsetDelete", Topics=topics)

    def consumer_heartbeat(self, member, epoch, **fields):
        return self.request("ConsumerGroupHeartbeat", MemberId=member, MemberEpoch=epoch, **fields)

    def consumer_join(self, member, *topics, **fields):
        names = [topic.name for topic in topics]
        usual = {"RebalanceTimeoutMs": TIMEOUT_MS, "SubscribedTopicNames": names, "TopicPartitions": []}
        return self.consumer_heartbeat(member, 0, **usual | fields)

    def consumer_describe(self, **fields):
        return request("ConsumerGroupDescribe", self.node, GroupIds=[self.name], **fields)

    def new_member(self, **fields):
        """Gets a member id, with which to join."""
        return self.k.prepare(self.join(**fields), until=lambda reply: reply.MemberId).MemberId

    def form(self, **fields):
        """Makes a stable classic group of one member in generation 1, and gives that member."""
        member = "" if "GroupInstanceId" in fields else self.new_member(**fields)
        joined = self.k.prepare(self.join(member, **fields))
        chosen = {"ProtocolType": joined.ProtocolType, "ProtocolName": joined.ProtocolName}
        self.k.prepare(self.sync(joined.MemberId, 1, {joined.MemberId: b"share"}, **chosen))
        return joined.MemberId

    def await_state(self, state, size):
        def reached(reply):
            return (reply.Groups[0].GroupState, len(reply.Groups[0].Members)) == (state, size)

        self.k.prepare(self.describe(), until=reached)

    def start_join(self, size, member, **fields):
        """Sends a JoinGroup that must wait for others, and gives a function that checks its reply."""
        join = self.join(member, **fields)
        finish = self.k.start(join)
        self.await_state("PreparingRebalance", size)
        return lambda label: self.k.note(label, join, finish())
