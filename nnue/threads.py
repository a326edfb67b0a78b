"""Running work that releases the GIL on threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import cache
from itertools import chain, pairwise
from typing import TypeVar

Item = TypeVar("Item")
Task = TypeVar("Task")


def usable_cores() -> int:
    """The cores that this process may run on, which a cluster's scheduler can limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child inherits no threads."""
    return ThreadPoolExecutor(usable_cores(), thread_name_prefix="nnue")


def split(kernel: Callable[..., None], count: int, threads: int, *arguments: object) -> None:
    """Call `kernel(start, stop, *arguments)` on up to `threads` parts of `range(count)` at once."""
    parts = max(1, min(threads, count))
    first, *others = pairwise(count * part // parts for part in range(parts + 1))
    futures = [_pool(os.getpid()).submit(kernel, *bounds, *arguments) for bounds in others]
    try:
        kernel(*first, *arguments)
    finally:
        wait(futures)
    for future in futures:
        future.result()


def ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """Make each item on a thread while the caller uses the one before it."""
    with closing(items), ThreadPoolExecutor(1, thread_name_prefix="nnue-ahead") as thread:
        following = thread.submit(next, items, None)
        while (item := following.result()) is not None:
            following = thread.submit(next, items, None)
            yield item


def in_order(work: Callable[[Task], Item], tasks: Iterable[Task], threads: int) -> Generator[Item, None, None]:
    """`work(task)` for each task. While the caller uses one result, the next `threads` are being made."""
    begun: deque[Future[Item]] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="nnue-work") as pool:
        for task in tasks:
            begun.append(pool.submit(work, task))
            if len(begun) > threads:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()


def chained(iterators: Iterable[Iterator[Item]], threads: int) -> Generator[Item, None, None]:
    """The items of one iterator after another. Each has one or more, and threads make its first ahead of time."""
    with closing(in_order(lambda items: chain([next(items)], items), iterators, threads)) as begun:
        for items in begun:
            yield from items
