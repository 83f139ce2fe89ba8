import asyncio
import struct

from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.default_records import DefaultRecordBatchBuilder, _DefaultRecordBatchBuilderPy
from aiokafka.record.memory_records import MemoryRecords

from beliefgate.kafka import log
from beliefgate.kafka.connection import Kafka
from beliefgate.kafka.topics import Topics
from tests.support.bad_input import WEB, value


def test_a_marker_batch_that_compaction_has_emptied_is_passed_over():
    builder = DefaultRecordBatchBuilder(2, 0, 1, 7, 0, 0, 1000)
    empty = bytearray(builder.build())
    struct.pack_into(">h", empty, 21, 0b11_0000)  # transactional, and a control batch
    records = PartitionRecords(
        None, MemoryRecords(bytes(empty)), [], 0, None, None, False, READ_COMMITTED
    )
    assert list(records) == []
    assert records.next_fetch_offset == 1


class BrokenName(str):
    def encode(self, *_):
        return b"\xff\xfe"


def test_a_header_name_that_is_not_utf8_loses_and_doubles_nothing(deployment, monkeypatch):
    builder = "aiokafka.producer.message_accumulator.DefaultRecordBatchBuilder"
    monkeypatch.setattr(builder, _DefaultRecordBatchBuilderPy)
    target = Topics(deployment.settings).partition("observations", 0)
    sound, broken = (None, value(), WEB), (None, value(), [*WEB, (BrokenName("xx"), b"1")])

    async def send():
        async with Kafka(deployment.settings).producer() as producer:
            for batch in ([sound], [sound, broken, sound], [broken], [sound]):
                await log.write(producer, {target: batch})

    asyncio.run(send())
    deployment.worker().start()
    with deployment.gate() as gate:
        gate.consolidate()
        assert [each.position for each in gate.audit()] == [f"0@{n}" for n in range(6)]
