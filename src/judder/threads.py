"""Sharing work among threads. NumPy, SciPy and ONNX Runtime all let go of the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = min(os.cpu_count() or 1, 8)  # past that, the GIL takes what more threads would give


def thread_count() -> int:
    """One for each core, unless ``OMP_NUM_THREADS`` asks for fewer."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(int(asked) if asked.isdecimal() else _CORES, _CORES), 1)


def threaded(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As ``map``, working a few items ahead in other threads.

    Only the caller's thread takes items. Rather than wait, it does work that no other thread has
    begun, so calls may nest.
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 or thread_count() == 1:
        yield from map(work, chain(first, rest))
        return
    coming: deque[tuple[Future[Result], Item]] = deque()

    def oldest() -> Result:
        for place in range(len(coming)):
            future, item = coming[place]
            if not coming[0][0].done() and future.cancel():
                coming[place] = Future(), item
                coming[place][0].set_result(work(item))
        return coming.popleft()[0].result()

    for item in chain(first, rest):
        coming.append((_pool(os.getpid()).submit(work, item), item))
        if len(coming) > 2 * thread_count():
            yield oldest()
    while coming:
        yield oldest()


def pieces(length: int, most: int) -> list[slice]:
    """The fewest slices of at most ``most`` that cover ``length``, all about as long."""
    count = -(-length // most)
    return [slice(n * length // count, (n + 1) * length // count) for n in range(count)]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(max(thread_count() - 1, 1), "judder")
