"""Corrections to aiokafka 0.14, without which one record could stop a partition for ever."""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.producer import sender
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

_unpack_strictly = fetcher.PartitionRecords._unpack_records


def apply() -> None:
    fetcher.MemoryRecords = _Fetched
    fetcher.PartitionRecords._unpack_records = _unpack
    fetcher.PartitionRecords._contains_abort_marker = _contains_abort_marker
    # A transaction begun just after the last one is told to retry. The broker is ready within
    # about a millisecond; aiokafka would wait 20.
    sender.BACKOFF_OVERRIDE = 0.002


def _contains_abort_marker(_: Any, batch: Any) -> bool:
    """Compaction can leave a marker's batch empty, where aiokafka would raise."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


def _unpack(records: Any) -> Iterator[Any]:
    """Kafka accepts a header name that is not UTF-8, where aiokafka would raise."""
    try:
        yield from _unpack_strictly(records)
    except UnicodeDecodeError:
        records._records = _LenientBatches(records._records.raw, records.next_fetch_offset)
        yield from _unpack_strictly(records)


class _Fetched:
    """aiokafka's fast reader, with the bytes kept in case they must be read again."""

    def __init__(self, raw: bytes) -> None:
        self.raw, batches = raw, MemoryRecords(raw)
        self.has_next, self.next_batch = batches.has_next, batches.next_batch
        self.size_in_bytes = batches.size_in_bytes


class _LenientBatches:
    """The batches from an offset on, for aiokafka's slow reader, with names that always decode."""

    def __init__(self, raw: bytes, offset: int) -> None:
        self._batches, start = [], 0
        # A batch starts with its offset (8 bytes) and the length of the rest (4).
        while (end := start + 12 + int.from_bytes(raw[start + 8 : start + 12])) <= len(raw):
            batch = _DefaultRecordBatchPy(raw[start:end])
            batch._buffer = _LenientBytes(batch._buffer)
            if batch.next_offset > offset:
                self._batches.append(batch)
            start = end
        self._batches.reverse()

    def has_next(self) -> bool:
        return bool(self._batches)

    def next_batch(self) -> Any:
        return self._batches.pop()


class _LenientBytes(bytearray):
    def __getitem__(self, where: Any) -> Any:
        part = super().__getitem__(where)
        return _LenientBytes(part) if isinstance(where, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
