import asyncio

from aiokafka import AIOKafkaProducer


async def send(bootstrap, value):
    async with AIOKafkaProducer(bootstrap_servers=bootstrap, enable_idempotence=True) as producer:
        return (await producer.send_and_wait("orders", value)).offset


def test_an_order_survives_its_leader(kafka):
    assert asyncio.run(send(kafka.bootstrap, b"first")) == 0
    killed = kafka.call("POST", "/v1/faults", kind="kill", target="leader:orders-0")["nodes"][0]
    kafka.call("POST", "/v1/wait", condition=f"leader orders-0 --not {killed}")
    assert asyncio.run(send(kafka.bootstrap, b"second")) == 1


def test_each_test_starts_clean(kafka):
    assert [broker["state"] for broker in kafka.call("GET", "/v1/cluster")["brokers"]] == ["up"] * 3
    assert asyncio.run(send(kafka.bootstrap, b"first")) == 0
