import struct

from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

import beliefgate.kafka  # noqa: F401


def test_a_marker_batch_that_compaction_has_emptied_is_passed_over():
    builder = DefaultRecordBatchBuilder(2, 0, 1, 7, 0, 0, 1000)
    empty = bytearray(builder.build())
    struct.pack_into(">h", empty, 21, 0b11_0000)  # transactional, and a control batch
    records = PartitionRecords(
        None, MemoryRecords(bytes(empty)), [], 0, None, None, False, READ_COMMITTED
    )
    assert list(records) == []
    assert records.next_fetch_offset == 1
