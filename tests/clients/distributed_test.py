"""Five nodes take a real client's writes while they are killed, stopped and cut apart.

Each fault strikes once. With UNDERSTUDY_SOAK_MINUTES they are repeated, on other victims, for that long.
"""

import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

from tests.clients.driving import ClientTest, Program
from tests.clients.hosts import HOSTS, HUB, Hosts
from tools.scripts.processes import run

TOPIC = "orders"
FEED_INTERVAL_S = 0.02
RECORDS_PER_FEED = 20
# How long a cut lasts if the cluster need not get over it. Sessions time out well within it.
CUT_S = 5


class Distributed(ClientTest):
    def setUp(self) -> None:
        self.running: list[Program] = []
        self.random = random.Random(self.id())
        self.fed = 0

    def test_kraft(self) -> None:
        self.exercise(with_zookeeper=False)

    def test_zookeeper_ensemble(self) -> None:
        self.exercise(with_zookeeper=True)

    def test_copying_follower_misses_no_heartbeat(self) -> None:
        self.launch(with_zookeeper=False)
        leader = self.ask(1, "status")["controller"]
        follower = HOSTS[-1]
        partitions = ",".join([f"{leader}:{follower}"] * 32)
        alone = ("--config", "min.insync.replicas=1")
        self.ask(leader, "topics", "--create", "--topic", TOPIC, "--replica-assignment", partitions, *alone)
        self.cluster.end(follower, signal.SIGTERM)
        self.ask(leader, "produce", "--topic", TOPIC, "--count", "4000", "--size", "10000")
        # It asks for 32 MiB at once, which fills its line from the controller's host for several sessions.
        self.cluster.narrow(follower, megabits=80)
        before = self.sessions_ended(leader)
        self.cluster.start(follower)
        self.wait_until_whole()
        self.assertEqual(self.sessions_ended(leader), before)

    def test_unreachable_peer_delays_no_other(self) -> None:
        self.launch(with_zookeeper=False)
        *others, victim = HOSTS
        self.ask(1, "topics", "--create", "--topic", TOPIC, "--replica-assignment", "1:2:3,2:3:4,3:4:1,4:1:2")
        self.cluster.deafen([victim], others)
        self.cluster.deafen(others, [victim])
        # A call that is never answered lasts as long as a session, so one that blocked a node would end its session.
        while self.cluster.calls_dropped(victim) < 40:
            self.ask(1, "produce", "--topic", TOPIC, "--count", "100", "--retries", "0")
        self.assertEqual(self.sessions_ended(1), [f"broker:{victim}"])

    def sessions_ended(self, host: int) -> list[str]:
        events = run(self.cluster.command_on(host, "events", "--kind", "session", "--json"))
        return [event["node"] for event in map(json.loads, events.splitlines()) if "ended" in event["text"]]

    def launch(self, *, with_zookeeper: bool) -> None:
        self.cluster = self.enterContext(Hosts(Path(os.environ["UNDERSTUDY_PROGRAM"]), with_zookeeper=with_zookeeper))
        self.cluster.launch()
        self.wait_until_whole()

    def exercise(self, *, with_zookeeper: bool) -> None:
        self.launch(with_zookeeper=with_zookeeper)
        assignment = ",".join(":".join(map(str, (HOSTS * 2)[first : first + 3])) for first in range(len(HOSTS)))
        self.ask(1, "topics", "--create", "--topic", TOPIC, "--replica-assignment", assignment)
        self.wait_until_whole()

        # A send is retried without end, and one that fails ends the writer with an error.
        kcat = self.cluster.on(HUB, "kcat", "-E", "-b", self.cluster.bootstrap, "-t", TOPIC)
        kcat += ["-X", "topic.metadata.refresh.interval.ms=1000", "-X", "reconnect.backoff.max.ms=500"]
        write = [*kcat, "-P", "-X", "enable.idempotence=true", "-X", "message.timeout.ms=0"]
        read = [*kcat, "-C", "-u", "-o", "beginning", "-X", "check.crcs=true", "-f", r"%p %s\n"]
        writers = [self.start(f"writer-{index}", [*write, "-p", str(index)]) for index in range(len(HOSTS))]
        self.reader = self.start("reader", read)
        stop = threading.Event()
        feeder = threading.Thread(target=self.feed, args=(writers, stop))
        feeder.start()
        try:
            self.break_everything()
        finally:
            stop.set()
            feeder.join()
        for writer in writers:
            self.finish(writer)

        expected = [f"{index} {number}" for index in range(len(HOSTS)) for number in range(self.fed)]
        self.wait_for_lines(self.reader, len(expected))
        for lines in (self.reader.lines(), run([*read, "-e"]).splitlines()):
            self.assert_same_lines(sorted(lines, key=lambda line: line[0]), expected)
        print(f"{len(expected):,} records were each read once, in order")

    def feed(self, writers: list[Program], stop: threading.Event) -> None:
        while not stop.wait(FEED_INTERVAL_S):
            for writer in writers:
                writer.tell(*map(str, range(self.fed, self.fed + RECORDS_PER_FEED)))
            self.fed += RECORDS_PER_FEED

    def break_everything(self) -> None:
        end = time.monotonic() + 60 * float(os.environ.get("UNDERSTUDY_SOAK_MINUTES", "0"))
        for round_number in itertools.count():
            for fault in (self.kill, self.freeze, self.cut_off, self.cut_one_way, self.cut_with_a_bridge, self.roll):
                victim = self.ask(1, "status")["controller"] if round_number % 2 == 0 else self.random.choice(HOSTS)
                others = [host for host in HOSTS if host != victim]
                self.random.shuffle(others)
                print(f"{fault.__name__} {victim} at record {self.fed:,}", flush=True)
                fault(victim, others)
                self.cluster.mend()
                self.wait_until_whole()
                self.wait_for_fresh_records()
            if time.monotonic() >= end:
                return

    def kill(self, victim: int, _: list[int]) -> None:
        self.cluster.end(victim, signal.SIGKILL)
        self.wait_for_fresh_records()
        self.cluster.start(victim)

    def freeze(self, victim: int, others: list[int]) -> None:
        self.cluster.nodes[victim].send_signal(signal.SIGSTOP)
        self.wait_until_replaced(victim, others[0])
        self.cluster.nodes[victim].send_signal(signal.SIGCONT)

    def cut_off(self, victim: int, others: list[int]) -> None:
        self.cluster.deafen([victim], others)
        self.cluster.deafen(others, [victim])
        self.wait_until_replaced(victim, others[0])

    def cut_one_way(self, victim: int, others: list[int]) -> None:
        self.cluster.deafen([victim], others)
        time.sleep(CUT_S)

    def cut_with_a_bridge(self, victim: int, others: list[int]) -> None:
        near, far = [victim, others[0]], others[2:]
        self.cluster.deafen(near, far)
        self.cluster.deafen(far, near)
        time.sleep(CUT_S)
        # The bridge reaches both sides, and passes nothing on.
        reached = {broker["id"] for broker in self.ask(victim, "status")["brokers"] if broker["state"] == "up"}
        self.assertEqual(reached, {*near, others[1]})

    def roll(self, victim: int, others: list[int]) -> None:
        for host in (victim, *others):
            self.assertEqual(self.cluster.end(host, signal.SIGTERM), 0)
            self.cluster.start(host)
            self.wait_until_whole()

    def ask(self, host: int, *arguments: str) -> dict:
        return json.loads(run(self.cluster.command_on(host, *arguments, "--json")))

    def wait_until_replaced(self, victim: int, witness: int) -> None:
        for index in range(len(HOSTS)):
            self.ask(witness, "wait", "leader", f"{TOPIC}-{index}", "--not", str(victim), "--timeout", "60s")

    def wait_until_whole(self) -> None:
        def is_whole(host: int) -> bool:
            # The node may not have opened its control port yet.
            command = self.cluster.command_on(host, "wait", "healthy", "--timeout", "10s")
            if subprocess.run(command, capture_output=True, check=False).returncode != 0:
                return False
            return sum(broker["registered"] for broker in self.ask(host, "status")["brokers"]) == len(HOSTS)

        for host in HOSTS:
            self.wait_until(f"node {host} saw a healthy cluster", lambda host=host: is_whole(host))

    def wait_for_fresh_records(self) -> None:
        fresh = {f"{index} {self.fed}" for index in range(len(HOSTS))}

        def have_come() -> bool:
            fresh.difference_update(self.reader.new_lines())
            return not fresh

        self.wait_until("every partition took a new record", have_come)
