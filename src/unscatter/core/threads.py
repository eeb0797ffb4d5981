"""Parallel execution of independent tasks that release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from unscatter.core.progress import track_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def get_cpu_count() -> int:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_thread_count() -> int:
    """Return the number of threads that the caller may use, at most OMP_NUM_THREADS."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    maximum = int(requested) if requested.isdecimal() else 0
    return _thread_limit.get() or min(maximum or get_cpu_count(), get_cpu_count())


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
) -> list[Result]:
    """Apply `function` to `items` in parallel, and report the progress under `label`.

    The workers divide the caller's thread count, so nested calls do not oversubscribe the cores.
    """
    tasks, thread_count = list(items), get_thread_count()
    indices = range(len(tasks))
    progress = indices if label is None else track_progress(indices, label)
    worker_count = min(thread_count, len(tasks))
    if worker_count <= 1:
        return [function(tasks[index]) for index in progress]
    pool = ThreadPoolExecutor(
        worker_count, initializer=_thread_limit.set, initargs=(thread_count // worker_count,)
    )
    try:
        futures = [pool.submit(function, task) for task in tasks]
        return [futures[index].result() for index in progress]
    finally:
        pool.shutdown(cancel_futures=True)
