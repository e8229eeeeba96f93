"""Sharing work among threads. NumPy, SciPy and ONNX Runtime all let go of the GIL."""

import math
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # past that, the GIL takes what more threads would give


def thread_count() -> int:
    """One for each core, unless ``OMP_NUM_THREADS`` asks for fewer."""
    asked, most = os.environ.get("OMP_NUM_THREADS", ""), min(cores(), _MOST_THREADS)
    return max(min(int(asked) if asked.isdecimal() else most, most), 1)


@cache
def cores() -> int:
    """Those that this process may use, which in a container or under Slurm are not all.

    joblib counts the same way, but a plain install does without it.
    """
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *map(math.ceil, cpu_quotas(Path("/")))])


def cpu_quotas(root: Path) -> Iterator[float]:
    """The limits, in cores, of this process's control group and of those above it.

    The files are those of the kernel's cgroup-v2 and sched-bwc documents, for versions 2 and 1.
    """
    groups = [""]
    with suppress(OSError):
        groups += re.findall(r"^\d+:[^:]*:/(.+)", (root / "proc/self/cgroup").read_text(), re.M)
    for group in {each for name in groups for each in (Path(name), *Path(name).parents)}:
        new, old = root / "sys/fs/cgroup" / group, root / "sys/fs/cgroup/cpu" / group
        for files in [new / "cpu.max"], [old / "cpu.cfs_quota_us", old / "cpu.cfs_period_us"]:
            with suppress(OSError):
                quota, period = " ".join(each.read_text() for each in files).split()
                if quota.isdecimal():  # "max" and -1 mean no limit
                    yield int(quota) / int(period)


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


def finished(futures: Iterable[Future[Result]]) -> Iterator[Future[Result]]:
    """As ``as_completed``, but it wakes now and then to hear Ctrl-C.

    Importing Polars has the system resume any wait that a signal interrupts.
    """
    done: SimpleQueue[Future[Result]] = SimpleQueue()
    waiting = list(futures)
    for future in waiting:
        future.add_done_callback(done.put)
    left = len(waiting)
    while left:
        with suppress(Empty):
            future, left = done.get(timeout=0.2), left - 1
            yield future
