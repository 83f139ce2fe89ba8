"""A real worker that, on SIGUSR1, reads an order and carries it out at one step of a commit.

Run as `python -m scripts.faults.saboteur worker`. The product has no hooks for this.
"""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import RequestTimedOutError

from beliefgate import KeywordRouter, Probabilities
from beliefgate.cli import main
from beliefgate.kafka import log
from beliefgate.kafka.follower import Follower
from beliefgate.kafka.lane import Lane

#: The numbered steps of `Lane.commit`, and then the write to Redis.
STEPS = {
    1: (AIOKafkaProducer, "begin_transaction"),
    2: (log, "write"),
    3: (AIOKafkaProducer, "send_offsets_to_transaction"),
    4: (AIOKafkaProducer, "commit_transaction"),
    5: (Follower, "follow"),
}
RAISES, HANGS = "This text makes the router raise.", "This text makes the router hang."


class TouchyRouter(KeywordRouter):
    self_contained = False

    def classify(self, texts: Sequence[str]) -> Sequence[Probabilities]:
        if RAISES in texts:
            raise ValueError(RAISES)
        if HANGS in texts:
            threading.Event().wait(60)
        return super().classify(texts)


def order_file(folder: Path, pid: int) -> Path:
    """Holds `ACTION ROLE STEP`. It is removed as the order is carried out."""
    return folder / f"{pid}.order"


def _sabotage(folder: Path) -> None:
    file, order = order_file(folder, os.getpid()), list[str]()
    signal.signal(signal.SIGUSR1, lambda *_: order.extend(file.read_text().split()))

    def after(step: int, original: Callable[..., Any]) -> Callable[..., Any]:
        async def call(owner: Any, *args: Any, **options: Any) -> Any:
            result = await original(owner, *args, **options)
            id_ = ".policy." if step == 5 else owner._txn_manager.transactional_id or ""
            if order and order[2] == str(step) and f".{order[1]}." in id_:
                action = order[0]
                order.clear()
                file.unlink()
                if action == "doubt":
                    raise RequestTimedOutError
                os.kill(os.getpid(), signal.SIGSTOP if action == "freeze" else signal.SIGKILL)
            return result

        return call

    for step, (owner, name) in STEPS.items():
        setattr(owner, name, after(step, getattr(owner, name)))


def _keep_classified() -> None:
    """The checker replays it at the end, so it is not trimmed."""
    trim = AIOKafkaAdminClient.delete_records

    async def delete_records(admin: Any, records: dict[Any, Any]) -> None:
        await trim(admin, {k: v for k, v in records.items() if not k.topic.endswith("classified")})

    AIOKafkaAdminClient.delete_records = delete_records


def _break_commit_order() -> None:
    """Consume the input first and publish afterwards, which the checker must catch."""
    commit = Lane.commit

    async def in_two(lane: Lane, writes: Any, offset: int) -> Any:
        if offset != lane._offset:
            await lane._producer.begin_transaction()
            await lane._producer.send_offsets_to_transaction({lane._source: offset}, lane._group)
            await lane._producer.commit_transaction()
        return await commit(lane, writes, offset)

    Lane.commit = in_two  # type: ignore[method-assign, assignment]


if __name__ == "__main__":
    _sabotage(Path(os.environ["BELIEFGATE_KEYS"]).parent)
    _keep_classified()
    if os.environ.get("CHAOS_BROKEN_COMMIT"):
        _break_commit_order()
    main()
