"""Commands that run the clients in programs/. Their libraries come from the usual registries, on first use."""

import importlib
import json
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

from tools.scripts import maven
from tools.scripts.cache import cached_directory
from tools.scripts.processes import Command, run
from tools.scripts.real_kafka import KRAFT_VERSION

PROGRAMS = Path(__file__).with_name("programs")
AIOKAFKA = "aiokafka==0.15.0"
CONFLUENT_KAFKA = "confluent-kafka==2.12.2"
KAZOO = "kazoo==2.10.0"
PYTEST = "pytest==9.2.0"
# connect-file could not be fetched at 4.4.0, and 4.3.1's does not load in a 4.4.0 worker.
CONNECT_VERSION = "4.3.1"
GO_VERSION = (1, 26, 8)

# A short run gains nothing from the optimising compiler or a parallel collector, which take cores from the cluster.
JAVA = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", maven.LOG_WARNINGS]
# From Debian's zookeeper package. The jar's manifest names the others that it needs.
DEBIAN_ZOOKEEPER = [*JAVA, "-cp", "/usr/share/java/zookeeper.jar"]


def kafka_jars(version: str, *artifacts: str) -> str:
    return maven.class_path(*(f"org.apache.kafka:{name}:{version}" for name in artifacts), maven.SIMPLE_LOGGER)


def java_program(name: str, artifact: str, scratch: Path, *options: str) -> Command:
    jars = kafka_jars(KRAFT_VERSION, artifact)
    run(["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", scratch, PROGRAMS / f"{name}.java"])
    return [*JAVA, *options, f"-Djava.io.tmpdir={scratch}", "-cp", f"{jars}:{scratch}", name]


def java_client(group_protocol: str, scratch: Path) -> Command:
    return java_program("Client", "kafka-clients", scratch, f"-Dgroup.protocol={group_protocol}")


def connect_worker() -> Command:
    jars = kafka_jars(CONNECT_VERSION, "connect-runtime", "connect-file")
    return [*JAVA, "-cp", jars, "org.apache.kafka.connect.cli.ConnectDistributed"]


def python_with(*packages: str) -> Path:
    def install(directory: Path) -> None:
        run([sys.executable, "-m", "venv", directory])
        run([directory / "bin/python", "-m", "pip", "install", "--quiet", *packages])

    return cached_directory(f"python/{sys.implementation.cache_tag}-{'-'.join(packages)}", install) / "bin/python"


def aiokafka_client() -> Command:
    return [python_with(AIOKAFKA, PYTEST), PROGRAMS / "aiokafka_client.py"]


def import_kazoo() -> ModuleType:
    sys.path.extend(map(str, python_with(KAZOO).parents[1].glob("lib/python*/site-packages")))
    importlib.import_module("kazoo.client")
    return importlib.import_module("kazoo")


def go_client(library: str, scratch: Path) -> Command:
    run([*go(), "vet", "-C", PROGRAMS / "go"])
    run([*go(), "build", "-C", PROGRAMS / "go", "-buildvcs=false", "-o", scratch / "client"])
    return [scratch / "client", library]


def go() -> Command:
    """The Go on PATH if it is new enough, and otherwise one that it fetches."""
    version, system, processor = run(["go", "env", "GOVERSION", "GOOS", "GOARCH"]).splitlines()
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= GO_VERSION[:2]:
        return ["go"]

    # Debian 12's Go predates GOTOOLCHAIN, so this does the same by hand: toolchains are published as modules.
    module = f"toolchain@v0.0.1-go{'.'.join(map(str, GO_VERSION))}.{system}-{processor}"

    def install(directory: Path) -> None:
        download = ["go", "mod", "download", "-modcacherw", "-json", f"golang.org/{module}"]
        answer = run(["env", "-C", directory, f"GOMODCACHE={directory}/modules", *download])
        Path(json.loads(answer)["Dir"]).rename(directory / "go")
        shutil.rmtree(directory / "modules")
        for program in [*directory.glob("go/bin/*"), *directory.glob("go/pkg/tool/*/*")]:
            program.chmod(0o755)

    return ["env", "--unset=GOROOT", cached_directory(f"go/{module}", install) / "go/bin/go"]
