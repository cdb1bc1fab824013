"""Jars by their Maven coordinates, through the user's own Maven and its settings."""

import hashlib
import sys
from pathlib import Path

from tools.scripts.cache import cached_directory
from tools.scripts.processes import run

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies"

# Kafka's jars log nothing without a back end. This one writes to standard error.
SIMPLE_LOGGER = "org.slf4j:slf4j-simple:1.7.36"
LOG_WARNINGS = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"


def class_path(*coordinates: str) -> str:
    """A class path with each `group:artifact:version` and all that it needs at run time."""

    def download(directory: Path) -> None:
        print(f"Fetching {', '.join(coordinates)}", file=sys.stderr)
        dependencies = "".join(
            f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
            f"<version>{version}</version></dependency>"
            for group, artifact, version in (each.split(":") for each in coordinates)
        )
        pom = directory / "pom.xml"
        pom.write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>understudy</groupId><artifactId>jars</artifactId>"
            f"<version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        run(["mvn", "--batch-mode", "--quiet", "--file", pom, COPY_DEPENDENCIES, f"-DoutputDirectory={directory}"])

    key = hashlib.sha256(" ".join(coordinates).encode()).hexdigest()[:16]
    return str(cached_directory(f"jars/{key}", download) / "*")
