"""One worker on the real broker: throughput, CPU, latency and peak memory."""

import json
import os
import statistics
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
from confluent_kafka import OFFSET_END, Consumer

from beliefgate.dev.process import Process
from scripts.harness import traffic
from scripts.harness.deployment import Deployment
from scripts.harness.foreign import Foreign

_WARM_UP = 2000
_LATENCY_RATE, _LATENCY_SECONDS = 100, 8


class Contender(NamedTuple):
    module: str
    env: dict[str, str]
    #: Its share of the observations, so that a slow contender's run takes about as long.
    share: float
    router: str = "keyword"


_FAUST = "scripts.benchmarks.faust_peer"
CONTENDERS = {
    "beliefgate": Contender("beliefgate", {}, 1),
    "beliefgate_local": Contender("beliefgate", {}, 1, router="local"),
    "faust": Contender(_FAUST, {}, 0.1),
    "faust_take": Contender(_FAUST, {"FAUST_TAKE": "1000"}, 0.3),
}


@contextmanager
def started(deployment: Deployment, contender: Contender) -> Iterator[Process]:
    with patch.dict(os.environ, contender.env):
        worker = deployment.worker(module=contender.module, router=contender.router)
    with deployment.create_topics():
        worker.start()
        yield worker


def measure(
    deployment: Deployment, contender: Contender, count: int, seed: int
) -> tuple[dict[str, float], dict[str, Any]]:
    """The figures, and each observation's outcome by id."""
    count = int(count * contender.share)
    with started(deployment, contender) as worker:
        foreign, rows = deployment.foreign(), traffic.rows(_WARM_UP + count, seed)
        drain(foreign, worker, islice(rows, _WARM_UP))
        seconds, cpu = drain(foreign, worker, rows)
        peak = peak_memory(worker)
        latencies = _latencies(foreign)
    outcomes = {
        each["observation_id"]: (each["destination"], each["reason"], each["type"])
        for each in foreign.audit("decision")
    }
    percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
    figures = {
        "per_second": count / seconds,
        "cpu_us": cpu / count * 1e6,
        "p50_ms": percentiles[49] * 1000,
        "p99_ms": percentiles[98] * 1000,
        "peak_mb": peak,
    }
    return figures, outcomes


def drain(foreign: Foreign, worker: Process, rows: Iterable[dict[str, str]]) -> tuple[float, float]:
    """The seconds, and the worker's CPU seconds, from a full backlog to its last audit entry.

    The worker is suspended while the backlog is written, so the sender takes none of its time.
    """
    signed = [foreign.signed(signer=row["source"], **row) for row in rows]
    audit, process = _at_end(foreign, "audit"), psutil.Process(worker.pid)
    process.suspend()
    for value, headers in signed:
        foreign.send("observations", value, headers, key=headers["id"])
    foreign.flush()
    began, cpu, left = time.perf_counter(), sum(process.cpu_times()[:2]), len(signed)
    process.resume()
    while left > 0:
        left -= len(audit.consume(min(left, 10_000), timeout=0.05))
        if not worker.running or time.perf_counter() - began > 600:
            raise TimeoutError(f"{left} observations were never decided:\n{worker.log.read_text()}")
    spent = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
    audit.close()
    return spent


def peak_memory(worker: Process) -> float:
    """In MB. Only Linux keeps the peak."""
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _latencies(foreign: Foreign) -> list[float]:
    """From sending a statement to reading its belief, at a low and steady rate."""
    beliefs, total = _at_end(foreign, "beliefs"), _LATENCY_RATE * _LATENCY_SECONDS
    sent: dict[str, float] = {}
    latencies: list[float] = []
    began = time.perf_counter()
    while len(latencies) < total:
        now = time.perf_counter()
        if len(sent) < min((now - began) * _LATENCY_RATE, total):
            who = f"listener-{len(sent)}"
            sent[foreign.observe("I love tea.", "user", source="user", subject=who)] = now
        if message := beliefs.poll(0.001):
            id_ = json.loads(message.value())["observation_id"]
            latencies += [time.perf_counter() - sent[id_]] if id_ in sent else []
        if now - began > 120:
            raise TimeoutError("a belief never appeared")
    beliefs.close()
    return latencies


def _at_end(foreign: Foreign, topic: str) -> Consumer:
    consumer = foreign.consumer(topic, OFFSET_END)
    assignment = consumer.assignment()
    for each in assignment:
        each.offset = consumer.get_watermark_offsets(each, timeout=30)[1]
    consumer.assign(assignment)
    return consumer
