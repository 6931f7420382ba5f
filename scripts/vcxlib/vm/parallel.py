# SPDX-License-Identifier: GPL-2.0-or-later
"""Wait for several guests at once."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def as_finished(tasks: Sequence[Callable[[], T]]) -> Iterator[T]:
    """Yield each task's result, or raise its error, as soon as it has one.

    Unlike an executor's, these threads do not keep us from exiting.
    """
    finished: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()

    def run(task: Callable[[], T]) -> None:
        future: Future[T] = Future()
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
        finished.put(future)

    for task in tasks:
        threading.Thread(target=run, args=[task], daemon=True).start()
    for _ in tasks:
        yield finished.get().result()
