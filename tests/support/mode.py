"""`tools/test --mode kraft` runs the tests with real clients in that mode."""

import os

MODE_OPTIONS = ("--mode", os.environ.get("UNDERSTUDY_TEST_MODE", "zookeeper"))
