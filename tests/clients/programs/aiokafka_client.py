"""aiokafka as the writer and the reader of driving.py."""

import asyncio
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def standard_input() -> asyncio.StreamReader:
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    return reader


async def write(bootstrap: str, topic: str, transactional_id: str) -> None:
    async with AIOKafkaProducer(
        bootstrap_servers=bootstrap, enable_idempotence=True, transactional_id=transactional_id or None
    ) as producer:
        deliveries = []

        async def flush() -> None:
            await asyncio.gather(*deliveries)
            deliveries.clear()

        commands = {
            "begin": producer.begin_transaction,
            "flush": flush,
            "commit": producer.commit_transaction,
            "abort": producer.abort_transaction,
        }
        async for line in await standard_input():
            word, _, value = line.decode().strip().partition(" ")
            if word in commands:
                await commands[word]()
                print(word, flush=True)
            else:
                deliveries.append(await producer.send(topic, value.encode(), partition=int(word)))


async def read(bootstrap: str, topic: str, group: str) -> None:
    end_of_input = asyncio.create_task((await standard_input()).read())
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        group_id=group,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        auto_commit_interval_ms=100,
    ) as consumer:
        while not end_of_input.done():
            for records in (await consumer.getmany(timeout_ms=100)).values():
                for record in records:
                    print(record.partition, record.value.decode(), flush=True)
        await consumer.commit()


if __name__ == "__main__":
    asyncio.run({"write": write, "read": read}[sys.argv[1]](*sys.argv[2:]))
