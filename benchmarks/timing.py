"""Timing rivals in turn, so that a busy moment slows them all alike."""

import os
import platform
import statistics
import time
from importlib.metadata import version


def medians(*jobs, rounds=9, least_s=0.1, most_s=45):
    """Each job's median seconds for one call, after a warm-up.

    No round begins after ``most_s``. Jobs that take longer than that are timed once, cold.
    """
    times, began = [[] for _ in jobs], time.perf_counter()
    while len(times[0]) <= rounds and time.perf_counter() - began < most_s:
        for job, record in zip(jobs, times, strict=True):
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < least_s:
                job()
                calls += 1
            record.append((time.perf_counter() - start) / calls)
    return [statistics.median(record[1:] or record) for record in times]


def row(work, ours, peers, per=1):
    """A line of a Markdown table for each peer. ``per`` divides the times."""
    mine, *others = medians(ours, *peers.values())
    for other, name in sorted(zip(others, peers, strict=True)):
        print(f"| {work} | {shown(mine / per)} | {name}, {shown(other / per)} ", end="")
        print(f"| {other / mine:.1f}× |", flush=True)
        work = ""


def shown(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{scale * seconds:.3g} {unit}"


def named(package):
    return f"{package} {'.'.join(version(package).split('.')[:2])}"


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
