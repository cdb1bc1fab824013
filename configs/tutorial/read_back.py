"""Takes confirmed orders on standard input, then reads the topic and counts those that are missing or repeated."""

import json
import os
import sys
import urllib.request
from collections import Counter

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition


def wait_until_healthy() -> None:
    """While a leader is cut off, it is not yet decided which records survive."""
    body = json.dumps({"condition": "healthy", "timeout": "60s"}).encode()
    url = os.environ["UNDERSTUDY_CONTROL"] + "/v1/wait"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def read_orders() -> Counter[str]:
    consumer = Consumer(
        {
            "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
            "group.id": "read-back",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "log_level": 2,
        }
    )
    unread = set(consumer.list_topics("orders", timeout=60).topics["orders"].partitions)
    consumer.assign([TopicPartition("orders", index, OFFSET_BEGINNING) for index in unread])
    found: Counter[str] = Counter()
    while unread:
        message = consumer.poll(60)
        if message is None:
            sys.exit("The topic could not be read to its end")
        error = message.error()
        if error is None:
            found[(message.value() or b"").decode()] += 1
        elif error.code() == KafkaError._PARTITION_EOF:
            unread.discard(message.partition())
    consumer.close()
    return found


def main() -> None:
    confirmed = sys.stdin.read().split()
    wait_until_healthy()
    found = read_orders()
    missing = sum(order not in found for order in confirmed)
    print(f"{len(confirmed)} confirmed, {missing} missing, {found.total() - len(found)} repeated")


if __name__ == "__main__":
    main()
