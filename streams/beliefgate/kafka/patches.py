"""Corrections to aiokafka 0.14. Each has a test that fails without it."""

from typing import Any

from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.producer import sender
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord


def apply() -> None:
    PartitionRecords._contains_abort_marker = _contains_abort_marker
    # A transaction begun just after the last one is told to retry. The broker is ready within
    # about a millisecond; aiokafka would wait 20.
    sender.BACKOFF_OVERRIDE = 0.002


def _contains_abort_marker(_: Any, batch: Any) -> bool:
    """Compaction can leave a marker's batch empty, and aiokafka would raise there for ever."""
    marker = next(batch, None)
    return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)
