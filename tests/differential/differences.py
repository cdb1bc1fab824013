"""The deliberate differences. docs/compatibility.md gives the reason for each, under the same name."""

import re
from dataclasses import dataclass

from tests.differential.compare import ABSENT

ANY = object()


@dataclass
class Rule:
    """`api`, `label` and `path` are patterns. The first two match whole, and the last matches the path's end."""

    api: str
    label: str = ".*"
    path: str = ""
    kafka: object = ANY
    understudy: object = ANY

    def covers(self, mismatch):
        return (
            re.fullmatch(self.api, mismatch.api)
            and re.fullmatch(self.label, mismatch.label)
            and re.search(f"(?:{self.path})$", mismatch.path)
            and self.kafka in (ANY, mismatch.kafka)
            and self.understudy in (ANY, mismatch.understudy)
        )


DIFFERENCES = {
    "Fewer APIs": [Rule("ApiVersions", path=r"(ApiKeys|Features)\[[^]]+\]", understudy=ABSENT)],
    "Older versions": [Rule("ApiVersions", path=r"ApiKeys\[\d+\]\.MinVersion", understudy=0)],
    "Topics made on first use": [Rule("Metadata", "first use", r"ErrorCode|TopicId|Partitions\[0\]")],
    "No time to answer": [Rule("CreateTopics|DeleteTopics", "timeout (0|-1)")],
    "Whole batches": [Rule("Fetch", path="EndsInPartOfBatch", understudy=False)],
    "Aborted transactions": [Rule("Fetch", "read one batch", r"AbortedTransactions\[.* #\d+\]", understudy=ABSENT)],
    "Patterns resolve at once": [
        Rule("ConsumerGroupHeartbeat", "join by pattern", r"MemberEpoch|TopicPartitions\[.*\]")
    ],
    "Fewer settings": [
        Rule("DescribeConfigs", "a setting of the JVM's broker", understudy=ABSENT),
        Rule("DescribeConfigs", "with documentation", "Documentation", understudy=None),
        Rule("DescribeConfigs", "resource type (8|16)", "ErrorCode|ErrorMessage"),
    ],
    "Epochs after an upgrade": [
        Rule(
            "ConsumerGroup.*|JoinGroup",
            "a new consumer joins|upgraded|it joins, owning one|the new consumer gets the other",
            "Epoch|GenerationId",
            kafka=2,
            understudy=3,
        )
    ],
    "Deleted records": [Rule("ListOffsets", "timestamp -3", "Offset", kafka=0, understudy=3)],
    "Fetch sessions": [Rule("Fetch", "on a new connection", "ErrorCode|SessionId")],
    "Fetching as a broker": [Rule("Fetch", "as a broker that has no replica")],
    "Misnumbered records": [
        Rule("Fetch", "stored: misnumbered, uncompressed", "OffsetDelta"),
        Rule("Produce|Fetch", "(stored: )?misnumbered, gzip"),
    ],
    "Repeated and empty entries": [
        Rule("Produce|ListOffsets", "one partition twice", r"#2\]", kafka=ABSENT),
        Rule("Produce|ListOffsets|OffsetDelete", "no partitions", r"\]", kafka=ABSENT),
        Rule("DeleteTopics", "by name and by id", r"#2\]", kafka=ABSENT),
    ],
    "Requests that Kafka trips on": [
        Rule("Fetch|ListOffsets", "unknown isolation level"),
        Rule("Fetch", "-1 bytes .*"),
        Rule("Metadata", "neither id nor name"),
        Rule("DescribeTopicPartitions", "bad name ''"),
        Rule("IncrementalAlterConfigs", "unknown operation"),
    ],
    "Values in normal form": [Rule("CreateTopics", r"\{.*\}", r"Configs\[[^]]+\]\.Value")],
    "Minimum ISR": [
        Rule("CreateTopics|DescribeConfigs", path=r"\[min.insync.replicas\]\.(ConfigSource|Synonyms.*)"),
        Rule("IncrementalAlterConfigs", "one broker's minimum ISR"),
    ],
    "Error messages": [
        Rule("Produce", path="ErrorMessage"),
        Rule("FindCoordinator|DescribeConfigs", "unknown type|.* is malformed", "ErrorMessage"),
        Rule("CreateTopics", r"\{'min.cleanable.dirty.ratio': '\d{10}'\}", "ErrorMessage"),
        Rule(".*", r"with .*, request \d+", "ErrorMessage"),
        Rule(".*ClientQuotas", "an address and a user|exact with no name", "ErrorMessage"),
        Rule("CreatePartitions", "to 20000", "ErrorMessage"),
        Rule("ConsumerGroupHeartbeat", "a malformed pattern", "ErrorMessage"),
    ],
}


def explain(mismatch):
    """The rule that covers a mismatch, if any does."""
    return next((rule for rules in DIFFERENCES.values() for rule in rules if rule.covers(mismatch)), None)
