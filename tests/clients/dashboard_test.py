"""The dashboard in Chromium, worked by keyboard."""

import os
import unittest
from pathlib import Path

from tests.clients.browser import Browser
from tools.scripts.clusters import Understudy
from tools.scripts.processes import run

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.page = cls.enterClassContext(Browser())

    def tearDown(self) -> None:
        self.page.open("about:blank")
        complaints, self.page.complaints = self.page.complaints, []
        self.assertEqual(complaints, [])

    def start(self, *options: str) -> None:
        program = Path(os.environ["UNDERSTUDY_PROGRAM"])
        self.cluster = self.enterContext(Understudy(program, ephemeral=True, options=options))
        self.cluster.launch()
        self.page.open(self.cluster.control)

    def orders(self) -> dict:
        return self.cluster.command("status", "--topic", "orders")["partitions"][0]

    def await_leader(self, broker: int) -> None:
        self.page.until(f"find('.node.leader .id')?.textContent === '{broker}'")

    def test_a_killed_leader_is_replaced_and_explained(self) -> None:
        self.start("--topic", "orders")
        old, heir, _ = self.orders()["replicas"]
        self.await_leader(old)
        self.assertIn("understudy fault kill leader:orders-0", self.page.text(".action", "Kill the leader"))
        self.page.press("button", "Kill the leader")
        self.await_leader(heir)
        self.page.text(".node", f"broker:{old}, down")

        self.page.press("button.event", "orders-0")
        explanation = self.page.text(".explanation", "was elected")
        self.assertIn(f"broker:{heir} was elected in epoch 1", explanation)
        self.assertIn(f"fault 1: kill broker:{old}", explanation)
        self.assertEqual(self.page.evaluate("document.querySelectorAll('.explanation .bar').length"), 5)

        self.page.press("button", "Heal fault 1")
        self.page.text("header", "3 of 3 brokers up")
        self.cluster.command("wait", "healthy")
        saved = self.cluster.directory / "saved.scenario"
        saved.write_text(self.page.download("button", "Save as scenario"))
        self.assertIn(f"fault kill broker:{old}", saved.read_text())
        self.assertIn("PASS", run([self.cluster.binary, "scenario", saved]))

    def test_a_leader_is_chosen_a_partition_moved_and_a_link_cut(self) -> None:
        self.start("--topic", "orders")
        old, heir, third = self.orders()["replicas"]
        self.page.text(".action", f"understudy prefer orders-0 {heir}")
        self.page.press("button", "Make leader")
        self.await_leader(heir)
        self.page.type(".action input", f"{third},{old}")
        self.page.press("button", "Reassign")
        self.await_leader(third)

        self.page.press("summary", "Any fault")
        self.page.type(".options label:nth-child(1) input", "broker:1")
        self.page.type(".options label:nth-child(2) input", "broker:2")
        self.page.text(".action", "understudy fault cut broker:1 broker:2")
        self.page.press("button", "Apply")
        self.page.until("!!find('.link.broken')")
        self.page.press(".node", "broker:3")
        self.page.press("button", "Pause")
        self.page.text(".node", "paused")

    def test_records_and_names_stay_text(self) -> None:
        self.start("--topic", "orders")
        self.cluster.command("produce", "--topic", "orders", "--record", MARKUP, "--client-id", MARKUP)
        reset = ["--reset-offsets", "--to-earliest", "--execute"]
        self.cluster.command("groups", "--group", MARKUP, "--topic", "orders", *reset)
        self.cluster.command("wait", "healthy")
        for tab, selector in (("Topics", ".record"), ("Requests", "td"), ("Groups", "[aria-label=Lag]")):
            self.page.press("nav a", tab)
            self.page.text(selector, MARKUP)
            self.assertEqual(self.page.evaluate("document.querySelectorAll('img, b').length"), 0)

    def test_only_the_right_token_opens_it(self) -> None:
        self.start("--topic", "orders", "--token", "a-token-of-some-length")
        self.page.type("input[type=password]", "a-guess")
        self.page.press("button", "Open")
        self.page.text("[role=alert]", "That token was refused")
        self.assertNotIn("orders", self.page.text("body", "token"))
        self.page.type("input[type=password]", "a-token-of-some-length")
        self.page.press("button", "Open")
        self.page.text(".timeline", "orders")

    def test_the_metadata_of_each_mode_is_shown(self) -> None:
        self.start()
        self.page.press("nav a", "Metadata")
        self.page.text("[aria-label='Controller mailboxes']", "Control")
        self.page.press(".tree .tree .tree button", "2")
        self.page.text("pre", self.cluster.bootstrap.split(",")[1])
        self.start("--mode", "kraft")
        self.page.press("nav a", "Metadata")
        self.page.text("[aria-label='KRaft quorum']", "leader")

    def test_a_scenario_is_stepped_through(self) -> None:
        self.start()
        self.page.press("nav a", "Simulator")
        self.page.type("textarea", "topics --create --topic t --replica-assignment 1:2\nfault stop broker:1")
        self.page.press("button", "Run")
        self.page.text("[aria-label=Result]", "passed")
        self.page.press("button", "Step")
        self.await_leader(1)
        self.page.press("button", "Step")
        self.await_leader(2)
        self.page.press("button.event", "t-0")
        self.page.text(".explanation", "broker:2 was elected")
        self.assertEqual(self.cluster.command("faults"), {"faults": []})

    def test_ten_thousand_partitions_make_a_small_page(self) -> None:
        self.start("--topic", "orders:10000:1")
        self.page.text(".pager", "1 to 25 of 10,000")
        self.assertLess(self.page.evaluate("document.querySelectorAll('*').length"), 1500)
        self.page.type("[aria-label=Partitions] input", "orders-9999")
        self.page.press("td button", "orders-9999")
        self.page.text(".action", "leader:orders-9999")

    def test_it_says_when_it_has_lost_the_cluster_and_finds_the_next(self) -> None:
        self.start("--topic", "orders")
        self.page.text(".timeline", "orders")
        self.cluster.stop()
        self.page.text("[role=alert]", "The cluster does not answer")
        self.cluster.options = ["--topic", "parcels", "--control-port", self.cluster.control.rpartition(":")[2]]
        self.cluster.launch()
        self.assertNotIn("orders", self.page.text(".timeline", "parcels"))
        self.page.until("!find('[role=alert]')")
