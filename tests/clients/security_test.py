"""Real clients log in by each mechanism, and Kafka's tools manage ACLs, users and quotas."""

import base64
import json
import os
import subprocess
import time
from pathlib import Path

from tests.clients import installing
from tests.clients.driving import ClientTest
from tests.clients.tools import ToolsTest
from tests.support.mode import MODE_OPTIONS
from tools.scripts.clusters import Understudy
from tools.scripts.processes import Command, run
from tools.scripts.real_kafka import write_properties

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
MUTUAL_TLS = "mutual-TLS"
LOGIN_MODULES = {"PLAIN": "plain.Plain", "OAUTHBEARER": "oauthbearer.OAuthBearer"}
SETTINGS = {
    "listeners": "SASL_SSL://127.0.0.1:0,SSL://127.0.0.1:0",
    "sasl.enabled.mechanisms": ",".join(MECHANISMS),
    "ssl.client.auth": "required",
    "ssl.principal.mapping.rules": "RULE:^CN=client$/alice/,DEFAULT",
}


def url_base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def token_start(algorithm: str, **claims: object) -> str:
    parts = {"alg": algorithm}, {"sub": "alice", "exp": int(time.time()) + 3600} | claims
    return ".".join(url_base64(json.dumps(part).encode()) for part in parts)


class Security(ToolsTest, ClientTest):
    def setUp(self) -> None:
        options = ["--tls", "--user", "alice:first-secret", "--user", "bob:second-secret", "--acls", *MODE_OPTIONS]
        self.cluster = self.enterContext(Understudy(Path(os.environ["UNDERSTUDY_PROGRAM"]), SETTINGS, options=options))
        self.data = self.cluster.directory / "data"
        self.admin = f"--command-config {self.data / 'client.properties'}"
        self.running = []

    def servers(self, way: str) -> str:
        return self.cluster.ready["listeners"]["SSL" if way == MUTUAL_TLS else "SASL_SSL"]

    def java(self, way: str) -> Command:
        settings = {"ssl.truststore.type": "PEM", "ssl.truststore.location": self.data / "authority.pem"}
        if way == MUTUAL_TLS:
            settings |= {"ssl.keystore.type": "PEM", "ssl.keystore.location": self.data / "client.pem"}
        else:
            who = 'username="alice" password="first-secret"'
            who = 'unsecuredLoginStringClaim_sub="alice"' if way == "OAUTHBEARER" else who
            module = f"org.apache.kafka.common.security.{LOGIN_MODULES.get(way, 'scram.Scram')}LoginModule"
            settings |= {"sasl.mechanism": way, "sasl.jaas.config": f"{module} required {who};"}
        settings["security.protocol"] = "SSL" if way == MUTUAL_TLS else "SASL_SSL"
        return ["env", f"CLIENT_SETTINGS={write_properties(self.cluster.directory / f'{way}.properties', settings)}"]

    def franz(self, way: str, token: str = "") -> Command:
        password = (token or token_start("none") + ".") if way == "OAUTHBEARER" else "first-secret"
        variables = {"MECHANISM": way, "USER": "alice", "PASSWORD": password, "AUTHORITY": self.data / "authority.pem"}
        if way == MUTUAL_TLS:
            variables["KEY"] = self.data / "client.pem"
        return ["env", *(f"CLIENT_{name}={value}" for name, value in variables.items())]

    def kcat(self, way: str, user: str = "alice", password: str = "first-secret") -> Command:
        settings = {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": way,
            "sasl.username": user,
            "sasl.password": password,
        }
        if way == "OAUTHBEARER":
            settings |= {"enable.sasl.oauthbearer.unsecure.jwt": "true", "sasl.oauthbearer.config": f"principal={user}"}
        if way == MUTUAL_TLS:
            key = self.data / "client.pem"
            settings = {"security.protocol": "SSL", "ssl.key.location": key, "ssl.certificate.location": key}
        settings["ssl.ca.location"] = self.data / "authority.pem"
        return ["kcat", "-b", self.servers(way), *(f"-X{name}={value}" for name, value in settings.items())]

    @staticmethod
    def attempt(command: Command, lines: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, input=lines, capture_output=True, text=True, timeout=90, check=False)

    def write(self, command: Command, lines: str) -> None:
        result = self.attempt(command, lines)
        self.assertEqual(result.returncode, 0, result.stderr[-2000:])

    def read_all(self, way: str = "PLAIN") -> list[str]:
        return run([*self.kcat(way), "-C", "-t", "orders", "-e", "-q", "-X", "fetch.wait.max.ms=10"]).splitlines()

    def test_each_client_by_each_mechanism(self) -> None:
        self.cluster.launch()
        # The tools bring Jackson, which the Java client needs for tokens.
        java = installing.java_program("Client", "kafka-tools", self.cluster.directory, "-Dgroup.protocol=classic")
        franz = installing.go_client("franz-go", self.cluster.directory)
        self.kafka("TopicCommand", f"{self.admin} --create --topic orders")
        expected = []
        for way in (*MECHANISMS, MUTUAL_TLS):
            with self.subTest(way):
                writing = ["write", self.servers(way), "orders", ""]
                self.write([*self.java(way), *java, *writing], f"0 java-{way}\nflush\n")
                self.write([*self.franz(way), *franz, *writing], f"0 franz-{way}\nflush\n")
                # Several TLS records long.
                self.write([*self.kcat(way), "-P", "-t", "orders"], way * 50_000 + "\n")
                expected += [f"java-{way}", f"franz-{way}", way * 50_000]
                self.assertTrue(self.read_all(way) == expected)

    def test_clients_log_in_again_without_reconnecting(self) -> None:
        self.cluster.settings |= {"connections.max.reauth.ms": 3000}
        self.cluster.options = [*self.cluster.options, "--topic", "orders"]
        self.cluster.launch()
        way = "SCRAM-SHA-512"
        java = [*self.java(way), *installing.java_client("classic", self.cluster.directory)]
        franz = [*self.franz(way), *installing.go_client("franz-go", self.cluster.directory)]
        writers = [
            self.start(f"writer-{index}", [*each, "write", self.servers(way), "orders", ""])
            for index, each in enumerate((java, franz))
        ]
        logins = []

        def have_logged_in_twice() -> bool:
            for writer in writers:
                writer.tell("0 record")
                self.order(writer, "flush")
            logins.append(time.monotonic())
            return logins[-1] - logins[0] > 4

        self.wait_until("the first sessions had ended", have_logged_in_twice)
        self.assertNotIn("did not log in again", self.cluster.log_tails())
        self.assertEqual(len(self.read_all()), 2 * len(logins))

    def test_signed_tokens(self) -> None:
        key, keys = self.cluster.directory / "issuer.key", self.cluster.directory / "keys.json"
        run(["openssl", "genrsa", "-out", key, "2048"])
        modulus = bytes.fromhex(run(["openssl", "rsa", "-in", key, "-noout", "-modulus"]).partition("=")[2])
        keys.write_text(json.dumps({"keys": [{"kty": "RSA", "e": "AQAB", "n": url_base64(modulus)}]}))
        self.cluster.settings |= {
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.audience": "us",
        }
        self.cluster.options = [*self.cluster.options, "--topic", "orders"]
        self.cluster.launch()

        def signed(start: str) -> str:
            signing = subprocess.run(
                ["openssl", "dgst", "-sha256", "-sign", key], input=start.encode(), capture_output=True, check=True
            )
            return f"{start}.{url_base64(signing.stdout)}"

        franz = [
            *installing.go_client("franz-go", self.cluster.directory),
            "write",
            self.servers("OAUTHBEARER"),
            "orders",
            "",
        ]
        good = signed(token_start("RS256", aud="us"))
        self.write([*self.franz("OAUTHBEARER", good), *franz], "0 signed\nflush\n")
        for token, reason in {
            token_start("none", aud="us") + ".": "none of the keys has signed it",
            token_start("RS256", aud="us", sub="bob") + good[good.rindex(".") :]: "none of the keys has signed it",
            signed(token_start("RS256", aud="them")): "it has another audience",
            signed(token_start("RS256", aud="us", exp=1)): "it has expired",
        }.items():
            before = self.cluster.log_tails().count(reason)
            writer = self.start("forger", [*self.franz("OAUTHBEARER", token), *franz])
            self.running.remove(writer)
            writer.tell("0 forged")
            self.wait_until(
                reason, lambda reason=reason, before=before: self.cluster.log_tails().count(reason) > before
            )
            writer.process.kill()
        self.assertEqual(self.read_all(), ["signed"])

    def test_tools_manage_acls_users_and_quotas(self) -> None:
        self.cluster.options = [*self.cluster.options, "--topic", "orders"]
        self.cluster.launch()
        configs = f"{self.admin} --entity-type users --entity-name carol"
        self.kafka("ConfigCommand", f"{configs} --alter --add-config SCRAM-SHA-512=[password=third-secret]")
        self.kafka("ConfigCommand", f"{configs} --alter --add-config producer_byte_rate=1000000")

        def write_as_carol(password: str = "third-secret") -> subprocess.CompletedProcess[str]:
            return self.attempt([*self.kcat("SCRAM-SHA-512", "carol", password), "-P", "-t", "orders"], "carol\n")

        self.assertIn("Topic authorization failed", write_as_carol().stderr)
        grant = "--allow-principal User:carol --producer --topic orders"
        self.kafka("AclCommand", f"{self.admin} --add {grant}")

        self.cluster.stop()
        self.cluster.launch()
        self.assertIn("principal=User:carol, host=*, operation=WRITE", self.kafka("AclCommand", f"{self.admin} --list"))
        described = self.kafka("ConfigCommand", f"{configs} --describe")
        self.assertIn("SCRAM-SHA-512=iterations=4096", described)
        self.assertIn("producer_byte_rate=1000000", described)
        self.assertEqual(write_as_carol().returncode, 0)
        self.assertIn("invalid credentials", write_as_carol("wrong").stderr)
        self.kafka("AclCommand", f"{self.admin} --remove --force {grant}")
        self.assertIn("Topic authorization failed", write_as_carol().stderr)
        self.assertEqual(self.read_all(), ["carol"])

        self.assertNotIn("-secret", self.cluster.log_tails())
        for file in self.data.rglob("*"):
            self.assertEqual(file.stat().st_mode & 0o077, 0, file)
            self.assertFalse(file.is_file() and b"third-secret" in file.read_bytes(), file)
