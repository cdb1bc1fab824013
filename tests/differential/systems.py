"""The two clusters, set up alike."""

from tests.support.mode import MODE_OPTIONS
from tools.scripts import maven
from tools.scripts.clusters import BROKER_IDS, Understudy
from tools.scripts.real_kafka import KraftKafka

GROUP_SIZE_MAX = 3

# Small limits and short delays put each boundary within a case's reach.
SETTINGS = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "group.max.size": GROUP_SIZE_MAX,
    "group.consumer.max.size": GROUP_SIZE_MAX,
    "group.consumer.assignment.interval.ms": 0,
    "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
}


def rack(node):
    return f"rack-{node}"


class Kafka(KraftKafka):
    def __init__(self):
        # A busy test machine must not look like a dead controller or broker.
        patient = {"controller.quorum.fetch.timeout.ms": 20000, "broker.session.timeout.ms": 60000}
        super().__init__(SETTINGS | patient | {"log.cleaner.dedupe.buffer.size": 1 << 22})

    def node_settings(self, node):
        return {**super().node_settings(node), "broker.rack": rack(node)}

    def java(self, heap, *arguments):
        """The run is too short to repay the optimising compiler."""
        options = ("-Xmx512M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={self.directory}")
        return ["java", *options, maven.LOG_WARNINGS, "-cp", self.class_path, *arguments]


def understudy(program):
    brokers = [word for node in BROKER_IDS for word in ("--broker", f"{node}:{rack(node)}")]
    return Understudy(program, SETTINGS, ephemeral=True, options=["--profile", "kafka", *MODE_OPTIONS, *brokers])
