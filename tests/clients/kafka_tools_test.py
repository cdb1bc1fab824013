"""Kafka's own tools work unchanged, and our commands print the same text."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.clients.tools import ToolsTest
from tests.support.mode import MODE_OPTIONS
from tools.scripts.clusters import Understudy

ELECT = "LeaderElectionCommand"
REASSIGN = "reassign.ReassignPartitionsCommand"


def in_order(text: str) -> str:
    """Kafka's tools list a topic's settings and an election's partitions in the order of a hash table."""
    for opening, separator in ("\tConfigs: ", ","), (" for partitions ", ", "):
        for items in re.findall(f"{opening}(.*)", text):
            text = text.replace(f"{opening}{items}\n", f"{opening}{separator.join(sorted(items.split(separator)))}\n")
    return text


class KafkaTools(ToolsTest):
    def setUp(self) -> None:
        program = Path(os.environ["UNDERSTUDY_PROGRAM"])
        settings = {"auto.leader.rebalance.enable": "false", "eligible.leader.replicas.enable": "false"}
        self.cluster = self.enterContext(Understudy(program, settings, ephemeral=True, options=MODE_OPTIONS))
        self.cluster.launch()

    def ours(self, command: str, line: str = "", status: int = 0) -> str:
        words = [self.cluster.binary, command, "--control", self.cluster.control, *line.split()]
        result = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(result.returncode, status, f"{command} {line}\n{result.stderr}")
        return result.stdout

    def same(self, tool: str, command: str, line: str) -> str:
        text = self.kafka(tool, line)
        self.assertEqual(in_order(text), in_order(self.ours(command, line)))
        return text

    def file(self, name: str, content: object) -> Path:
        path = self.cluster.directory / name
        path.write_text(json.dumps(content))
        return path

    def test_metadata_quorum(self) -> None:
        self.cluster = self.enterContext(Understudy(self.cluster.binary, ephemeral=True, options=["--mode", "kraft"]))
        self.cluster.launch()
        leaders = set()
        for _ in range(2):
            leader = self.cluster.command("status")["controller"]
            self.assertRegex(self.kafka("MetadataQuorumCommand", "describe --status"), rf"LeaderId: +{leader}\n")
            rows = self.kafka("MetadataQuorumCommand", "describe --replication").splitlines()[1:]
            roles = sorted(row.split()[-1] for row in rows)
            self.assertEqual(roles, ["Follower"] * 2 + ["Leader"] + ["Observer"] * 3)
            leaders.add(leader)
            self.ours("fault", "kill controller")
            self.ours("wait", f"controller --not {leader}")
            self.ours("heal")
            self.ours("wait", "healthy")
        self.assertEqual(len(leaders), 2)

    def test_topics(self) -> None:
        self.kafka("TopicCommand", "--create --topic orders --partitions 2 --config retention.ms=60000")
        self.kafka("TopicCommand", "--alter --topic orders --partitions 5")
        # A limit below the partition count makes the tool follow the cursor.
        described = self.kafka("TopicCommand", "--describe --partition-size-limit-per-response 2")
        self.assertIn("PartitionCount: 5\t", described)
        self.assertEqual(described, self.ours("topics", "--describe"))

        self.ours("produce", "--topic orders --partition 4 --count 10")
        brokers = json.loads(self.kafka("LogDirsCommand", "--describe").splitlines()[-1])["brokers"]
        self.assertEqual(len(brokers), 3)
        for broker in brokers:
            written = {each["partition"]: each["size"] > 0 for each in broker["logDirs"][0]["partitions"]}
            self.assertEqual(written, {f"orders-{index}": index == 4 for index in range(5)})

        self.kafka("TopicCommand", "--delete --topic orders")
        self.assertEqual(self.kafka("TopicCommand", "--list").strip(), "")

    def test_configs(self) -> None:
        self.ours("topics", "--create --topic orders")
        for entity, settings in {
            "--entity-type brokers --entity-default": "message.max.bytes=7000,log.retention.ms=5",
            "--broker 2": "message.max.bytes=5000",
            "--topic orders": "cleanup.policy=[compact,delete]",
            "--group readers": "consumer.session.timeout.ms=50000",
        }.items():
            with self.subTest(entity):
                alter = f"--alter {entity} --add-config {settings}"
                self.assertEqual(self.kafka("ConfigCommand", alter), self.ours("configs", alter))
                described = self.kafka("ConfigCommand", f"--describe {entity}")
                self.assertIn(f"  {settings.split('=')[0]}=", described)
                self.assertEqual(described, self.ours("configs", f"--describe {entity}"))
        everything = "--describe --broker 2 --all"
        self.assertEqual(self.kafka("ConfigCommand", everything), self.ours("configs", everything))

    def test_elections(self) -> None:
        self.ours("topics", "--create --topic orders --replica-assignment 1:2,1:3,2:3,3:1")
        named = self.file(
            "election.json", {"partitions": [{"topic": "orders", "partition": index} for index in (0, 2)]}
        )

        def compare(prepare: list[str], line: str, expected: str, status: int = 0) -> None:
            texts = []
            for run in (lambda: self.kafka(ELECT, line, status), lambda: self.ours("elect", line, status)):
                self.ours("heal")
                self.ours("wait", "healthy")
                self.ours("elect", "--election-type preferred --all-topic-partitions")
                for step in prepare:
                    self.ours(*step.split(" ", 1))
                texts.append(run())
            self.assertIn(expected, texts[0])
            self.assertEqual(in_order(texts[0]), in_order(texts[1]))

        lost = ["fault stop broker:1", "wait leader orders-0 --not 1", "wait isr orders-3 --size 1"]
        back = [*lost, "fault start broker:1", "wait healthy"]
        compare(back, "--election-type PREFERRED --all-topic-partitions", "Successfully completed")
        compare(
            back, f"--election-type preferred --path-to-json-file {named}", "already elected for partitions orders-2"
        )
        compare(lost, "--election-type preferred --topic orders --partition 0", "PreferredLeaderNotAvailable", 1)
        compare([], "--election-type preferred --topic orders --partition 9", "UnknownTopicOrPartition", 1)
        offline = [*lost, "fault stop broker:2", "wait offline orders-0"]
        unclean = "--election-type unclean --topic orders --partition 0"
        compare(offline, unclean, "EligibleLeadersNotAvailable", 1)
        compare([*offline, "fault start broker:1", "wait isr orders-3"], unclean, "(UNCLEAN) for partitions orders-0")

    def test_reassignments(self) -> None:
        self.ours("topics", "--create --topic orders --replica-assignment 1:2,2:1")
        self.ours("produce", "--topic orders --count 100 --size 100000")
        topics = self.file("topics.json", {"version": 1, "topics": [{"topic": "orders"}]})
        generate = f"--generate --topics-to-move-json-file {topics} --broker-list 2,3"
        theirs, ours = self.kafka(REASSIGN, generate), self.ours("reassign", generate)
        self.assertEqual(theirs.splitlines()[:-1], ours.splitlines()[:-1])
        for proposal in (theirs, ours):
            partitions = json.loads(proposal.splitlines()[-1])["partitions"]
            self.assertEqual(sorted(each["replicas"] for each in partitions), [[2, 3], [3, 2]])
        # Each draws its proposal at random.
        either_order = (
            sorted(re.findall(r'"(?:any|/[^"]*)"|[a-z_]+|\d+', text.splitlines()[-1])) for text in (theirs, ours)
        )
        self.assertEqual(*either_order)

        targets = [
            {"topic": "orders", "partition": index, "replicas": each} for index, each in enumerate(([1, 3], [2, 1, 3]))
        ]
        move = f"--reassignment-json-file {self.file('move.json', {'version': 1, 'partitions': targets})}"
        transcripts = []
        for run in (lambda line: self.kafka(REASSIGN, line), lambda line: self.ours("reassign", line)):
            started = run(f"--execute {move} --throttle 1")
            self.assertIn(
                "orders-0: replicas: 1,3,2. adding: 3. removing: 2.", self.same(REASSIGN, "reassign", "--list")
            )
            self.assertIn(
                "\tAdding Replicas: 3\tRemoving Replicas: 2\t", self.same("TopicCommand", "topics", "--describe")
            )
            self.assertEqual(self.same("TopicCommand", "topics", "--describe --under-replicated-partitions"), "")
            rates = self.same("ConfigCommand", "configs", "--describe --broker 3")
            lists = self.same("ConfigCommand", "configs", "--describe --topic orders")
            self.assertIn("still in progress", self.same(REASSIGN, "reassign", f"--verify {move}"))
            # Kafka's tool forgets to end one line.
            cancelled = run(f"--cancel {move}").replace("active.Clearing", "active.\nClearing")
            transcripts.append([started, rates, lists, cancelled])
            self.assertIn("rather than", self.same(REASSIGN, "reassign", f"--verify {move} --preserve-throttles"))
        self.assertEqual(*transcripts)

        rollback = self.cluster.directory / "rollback.json"
        rollback.write_text(started.splitlines()[2])
        transcripts = []
        for run in (lambda line: self.kafka(REASSIGN, line), lambda line: self.ours("reassign", line)):
            transcripts.append([])
            for file in (move, f"--reassignment-json-file {rollback}"):
                transcripts[-1].append(run(f"--execute {file}"))
                self.ours("wait", "reassigned")
                self.ours("wait", "healthy")
                self.assertIn("orders-1 is completed", self.same(REASSIGN, "reassign", f"--verify {file}"))
        self.assertEqual(*transcripts)
        self.assertEqual(self.same(REASSIGN, "reassign", "--list"), "No partition reassignments found.\n")
