"""The `kafka` fixture: one cluster for each test process, clean for each test."""

import json
import subprocess
import urllib.error
import urllib.request

import pytest

UP = "understudy up --ephemeral --port 0 --json --exit-on-stdin-close --topic orders"


class Cluster:
    def __init__(self, ready):
        self.bootstrap = ready["bootstrap"]
        self.control = ready["control"]

    def call(self, method, path, **body):
        data = json.dumps(body).encode() if method == "POST" else None
        request = urllib.request.Request(self.control + path, data, {"Content-Type": "application/json"}, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            pytest.fail(f"{method} {path}: {json.load(error)['error']}")


@pytest.fixture(scope="session")
def cluster():
    # The cluster stops when its standard input closes, which happens however this process ends.
    with subprocess.Popen(UP.split(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Cluster(json.loads(process.stdout.readline()))


@pytest.fixture
def kafka(cluster):
    cluster.call("POST", "/v1/reset")
    return cluster
