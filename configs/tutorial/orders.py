"""A small order service. It publishes each order, and confirms it on standard output once Kafka has acknowledged it.

Arguments such as `acks=all` replace its producer's settings.
"""

import os
import sys
import time

from confluent_kafka import KafkaError, Message, Producer

ORDERS = 250
ORDERS_PER_SECOND = 50


def confirm(error: KafkaError | None, message: Message) -> None:
    if error is not None:
        sys.exit(f"An order was not stored: {error}")
    print((message.value() or b"").decode())


def main() -> None:
    settings = {
        "bootstrap.servers": os.environ["KAFKA_BOOTSTRAP_SERVERS"],
        "client.id": "order-service",
        "acks": "1",
        "enable.idempotence": "false",
        "log_level": "2",
    }
    for argument in sys.argv[1:]:
        name, _, value = argument.partition("=")
        settings[name] = value
    producer = Producer(settings)
    for number in range(ORDERS):
        producer.produce("orders", key=f"customer-{number % 10}", value=f"order-{number}", on_delivery=confirm)
        producer.poll(0)
        time.sleep(1 / ORDERS_PER_SECOND)
    if producer.flush(60) > 0:
        sys.exit("Some orders were never acknowledged")


if __name__ == "__main__":
    main()
