"""Labelling a batch with a router that can be slow, or away.

All the waiting comes before the batch's transaction begins, and holds up only its own lane.
"""

import asyncio
import logging
import threading
from collections.abc import Sequence
from time import monotonic

from beliefgate.core.model import Observation
from beliefgate.kafka.lane import Lane
from beliefgate.routing import OutageError, Router, check_router, label_all
from beliefgate.routing.background import in_background
from beliefgate.routing.dispatch import unlabelled
from beliefgate.routing.outage import pauses

_REMIND_EVERY = 60.0

log = logging.getLogger(__name__)


def check_at_start(router: Router) -> None:
    """A mistake stops the start. An outage must not, because purges need this worker."""
    try:
        check_router(router)
    except OutageError as outage:
        log.warning("start: waiting for %s", outage.cause)


async def label(
    lane: Lane, observations: Sequence[Observation], router: Router, deadline: float
) -> bool:
    """False if the lane is stopping, and the batch must be left to its next owner."""
    abandoned = threading.Event()

    def persist() -> None:
        said, said_at = "", 0.0
        for pause in pauses():
            try:
                label_all(unlabelled(observations), router, deadline, abandoned)
                break
            except OutageError as outage:
                if outage.cause != said or monotonic() - said_at > _REMIND_EVERY:
                    log.warning("router %d: waiting for %s", lane.number, outage.cause)
                    said, said_at = outage.cause, monotonic()
                if abandoned.wait(max(pause, outage.retry_after)):
                    return
        if said:
            log.info("router %d: resumed", lane.number)

    work = asyncio.wrap_future(in_background(persist))
    try:
        return await lane.wait_for(work)
    finally:
        abandoned.set()
        work.cancel()
