"""What must not grow: a purge's time with the store, its stall on others, memory with backlog."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import psutil
import redis

from beliefgate import Gate
from beliefgate.core.model import TOPIC_OF, slot_of
from scripts.benchmarks import pipeline
from scripts.harness import traffic
from scripts.harness.deployment import Deployment

Figures = dict[str, float]
_GATE = pipeline.CONTENDERS["beliefgate"]


def purges(gate: Gate, seed: int) -> Figures:
    """Purge 100 records among 10,000 and among 1,000,000; then 200,000 while another speaks."""
    # Each is made distinct, so that it is a record of its own.
    rows = (row | {"text": f"{row['id']}: {row['text']}"} for row in traffic.rows(10**9, seed))
    figures, held = {}, 0
    for size in (10_000, 1_000_000):
        while held < size:
            held += len(gate.admit(islice(rows, min(size - held, 20_000))))
        figures[f"purge_100_of_{size}_ms"] = 1000 * statistics.median(
            _purge_100(gate, f"small-{size}-{run}") for run in range(15)
        )
    figures["purge_growth"] = figures["purge_100_of_1000000_ms"] / figures["purge_100_of_10000_ms"]
    return figures | _stall(gate)


def _purge_100(gate: Gate, source_id: str) -> float:
    for number in range(100):
        web = gate.channel("web", f"person-{number * 7}", source_id=source_id)
        web.observe(f"The tower of {source_id} is tall.")
    gate.consolidate()
    began = time.perf_counter()
    receipt = gate.purge(source_id=source_id)
    assert receipt.removed == 100, receipt
    return time.perf_counter() - began


def _stall(gate: Gate) -> Figures:
    """The worst case: every purged record is in the bystander's own partition."""
    flood = gate.channel("web", "victim", source_id="flood")
    for number in range(200_000):
        flood.observe(f"The tower number {number} is tall.")
    gate.consolidate(600)
    home = slot_of("default", "victim") % 8
    names = (f"bystander-{number}" for number in range(1000))
    bystander = gate.channel("user", next(n for n in names if slot_of("default", n) % 8 == home))
    waits, began = [], time.perf_counter()
    with ThreadPoolExecutor() as pool:
        purge = pool.submit(gate.purge, source_id="flood", timeout=600)
        while not purge.done():
            sent = time.perf_counter()
            bystander.observe(f"I love thing {len(waits)}.")
            gate.consolidate()
            waits.append(time.perf_counter() - sent)
            time.sleep(0.05)
    assert purge.result().removed == 200_000
    return {"purge_200000_s": time.perf_counter() - began, "worst_stall_ms": 1000 * max(waits)}


def embedded(folder: Path, seed: int) -> Figures:
    figures = {}
    for count in (10_000, 100_000):
        rows = list(traffic.rows(count, seed))
        with Gate.embedded(folder / f"admit-{count}.db", router="keyword") as gate:
            began = time.perf_counter()
            for row in rows:
                gate.channel(row["source"], row["subject"], source_id=row["source_id"]).observe(
                    row["text"]
                )
            gate.consolidate()
            figures[f"admit_{count}_per_second"] = count / (time.perf_counter() - began)
    with Gate.embedded(folder / "purges.db", router="keyword") as gate:
        return figures | purges(gate, seed)


def cluster(deploy: Callable[[], Deployment], seed: int) -> Figures:
    figures = {}
    for backlog in (100_000, 1_000_000):
        with deploy().create_topics() as deployment, deployment.gate() as gate:
            foreign = deployment.foreign()
            for row in traffic.rows(backlog, seed):
                foreign.observe(signer=row["source"], **row)
            foreign.flush()
            worker = deployment.worker()
            worker.start()
            gate.consolidate(1200)
            figures[f"peak_mb_backlog_{backlog}"] = pipeline.peak_memory(worker)
            if backlog == 100_000:
                figures |= _at_rest(deployment, gate, psutil.Process(worker.pid))
    figures["memory_growth"] = (
        figures["peak_mb_backlog_1000000"] / figures["peak_mb_backlog_100000"]
    )
    deployment = deploy()
    with pipeline.started(deployment, _GATE), deployment.gate(timeout=300) as gate:
        return figures | purges(gate, seed)


def _at_rest(deployment: Deployment, gate: Gate, worker: psutil.Process) -> Figures:
    records = sum(1 for destination in TOPIC_OF for _ in gate.records(destination))
    with redis.from_url(deployment.values["redis"]) as client:
        used = sum(client.memory_usage(key, samples=0) for key in client.keys("*"))
    return {"redis_bytes_per_record": used / records, "idle_cpu_percent": worker.cpu_percent(10)}
