"""The faults. Each returns once it has happened and what it broke has been started again."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from functools import partial

import psutil
import redis

from beliefgate.dev.process import Process
from beliefgate.dev.services import Broker, RedisServer
from scripts.faults.load import Load
from scripts.faults.saboteur import HANGS, RAISES, order_file
from scripts.harness.deployment import Deployment, eventually

#: Longer than a worker's session, so that the others take its partitions.
_FROZEN_FOR = 9
_PATIENCE = 300


class Injector:
    def __init__(
        self,
        deployment: Deployment,
        brokers: list[Broker],
        server: RedisServer,
        load: Load,
        seed: int,
    ) -> None:
        self._deployment, self._brokers, self._server, self._load = (
            deployment,
            brokers,
            server,
            load,
        )
        self._rng = random.Random(seed)
        self._workers = [deployment.worker(module="scripts.faults.saboteur") for _ in range(3)]
        self.faults: dict[str, Callable[[], None]] = {
            **{f"kill -9 after step {n}": partial(self._at_step, "kill", n) for n in range(1, 6)},
            "kill -9": self._kill,
            "frozen before its commit": partial(self._at_step, "freeze", 3),
            "frozen after its commit": partial(self._at_step, "freeze", 4),
            "no answer to a commit that failed": partial(self._at_step, "doubt", 3),
            "no answer to a commit that held": partial(self._at_step, "doubt", 4),
            "a worker joins and another leaves": self._join_and_leave,
            "a partition's leader is killed": self._kill_leader,
            "Redis restarts": self._restart_redis,
            "Redis is wiped": partial(self._tell_redis, "FLUSHALL"),
            "Redis is rolled back": self._roll_back_redis,
            "Redis is full": self._fill_redis,
            "the router raises": partial(load.extra_texts.append, RAISES),
            "the router hangs": partial(load.extra_texts.append, HANGS),
        }

    def start_workers(self) -> None:
        for worker in self._workers[:2]:
            worker.start()

    def schedule(self, names: list[str]) -> Iterator[str]:
        """Every fault once, in a seeded order, and then again."""
        while True:
            yield from self._rng.sample(names, len(names))

    def inject(self, name: str) -> None:
        self.faults[name]()
        time.sleep(self._rng.uniform(0, 1.5))
        if len(self._running()) != 2:
            raise AssertionError("a worker stopped although nobody stopped it")

    def _running(self) -> list[Process]:
        return [worker for worker in self._workers if worker.running]

    def _at_step(self, action: str, step: int) -> None:
        worker = self._rng.choice(self._running())
        role = "policy" if step == 5 else self._rng.choice(["policy", "policy", "router"])
        order = order_file(self._deployment.folder, worker.pid)
        order.write_text(f"{action} {role} {step}")
        psutil.Process(worker.pid).send_signal(signal.SIGUSR1)
        eventually(lambda: not order.exists(), _PATIENCE)
        if action == "freeze":
            time.sleep(_FROZEN_FOR)
            psutil.Process(worker.pid).resume()
        elif action == "kill":
            eventually(lambda: not worker.running)
            self._start(worker)

    def _kill(self) -> None:
        worker = self._rng.choice(self._running())
        worker.stop(signal.SIGKILL)
        self._start(worker)

    def _join_and_leave(self) -> None:
        leaving = self._rng.choice(self._running())
        self._start(next(worker for worker in self._workers if not worker.running))
        if status := leaving.stop():
            raise AssertionError(f"after SIGTERM a worker exited with {status}")

    def _start(self, worker: Process) -> None:
        worker.launch()
        worker.wait_ready(_PATIENCE)

    def _kill_leader(self) -> None:
        topic = f"{self._deployment.prefix}classified"
        known = self._deployment.foreign().producer.list_topics(topic, timeout=60)
        leader = self._rng.choice(list(known.topics[topic].partitions.values())).leader
        broker = self._brokers[leader - 1]
        broker.stop(signal.SIGKILL)
        time.sleep(15 if len(self._brokers) > 1 else 1)  # long enough to elect another
        broker.start()

    def _restart_redis(self) -> None:
        self._server.stop(signal.SIGKILL)
        time.sleep(1)
        self._server.start()

    def _roll_back_redis(self) -> None:
        self._tell_redis("SAVE")
        time.sleep(2)
        self._restart_redis()
        (self._server.log.parent / "dump.rdb").unlink()

    def _fill_redis(self) -> None:
        self._tell_redis("CONFIG", "SET", "maxmemory", "1")
        time.sleep(2)
        self._tell_redis("CONFIG", "SET", "maxmemory", "0")

    def _tell_redis(self, *command: str) -> None:
        with redis.from_url(self._server.url, socket_timeout=_PATIENCE) as client:
            client.execute_command(*command)
