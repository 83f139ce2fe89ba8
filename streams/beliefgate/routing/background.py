"""Calls that can be abandoned. An executor's threads would keep the process from ending."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
THREAD_NAME = "beliefgate-routing"


def in_background(call: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error if isinstance(error, Exception) else RuntimeError())

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    return future
