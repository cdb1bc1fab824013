"""The two clusters, set up alike."""

from tests.differential.session import PASSWORD
from tests.support.mode import MODE_OPTIONS
from tools.scripts import maven
from tools.scripts.clusters import BROKER_IDS, Understudy, free_ports
from tools.scripts.real_kafka import KraftKafka

GROUP_SIZE_MAX = 3
USERS = " ".join(f'user_u{number}="{PASSWORD}"' for number in range(40))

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
    # Cases are a super user's unless they log in.
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,GUARDED:SASL_PLAINTEXT",
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.guarded.plain.sasl.jaas.config": (
        f"org.apache.kafka.common.security.plain.PlainLoginModule required {USERS};"
    ),
}


def rack(node):
    return f"rack-{node}"


class Kafka(KraftKafka):
    def __init__(self):
        # A busy test machine must not look like a dead controller or broker.
        patient = {"controller.quorum.fetch.timeout.ms": 20000, "broker.session.timeout.ms": 60000}
        super().__init__(SETTINGS | patient | {"log.cleaner.dedupe.buffer.size": 1 << 22})
        self.guarded = {node: f"127.0.0.1:{port}" for node, port in zip(BROKER_IDS, free_ports(3), strict=True)}

    def node_settings(self, node):
        usual = super().node_settings(node)
        return {**usual, "broker.rack": rack(node), "listeners": f"{usual['listeners']},GUARDED://{self.guarded[node]}"}

    def java(self, heap, *arguments):
        """The run is too short to repay the optimising compiler."""
        options = ("-Xmx512M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={self.directory}")
        return ["java", *options, maven.LOG_WARNINGS, "-cp", self.class_path, *arguments]


def understudy(program):
    brokers = [word for node in BROKER_IDS for word in ("--broker", f"{node}:{rack(node)}")]
    settings = SETTINGS | {"listeners": "PLAINTEXT://127.0.0.1:0,GUARDED://127.0.0.1:0"}
    return Understudy(program, settings, ephemeral=True, options=["--profile", "kafka", *MODE_OPTIONS, *brokers])
