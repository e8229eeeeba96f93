"""Timing rivals in turn, so that a busy moment slows them all alike."""

import os
import platform
import statistics
import time


def medians(*jobs, rounds=7, least_s=0.05):
    """Each job's median seconds for one call, after a warm-up."""
    times = [[] for _ in jobs]
    for job in jobs:
        job()
    for _ in range(rounds):
        for job, record in zip(jobs, times, strict=True):
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < least_s:
                job()
                calls += 1
            record.append((time.perf_counter() - start) / calls)
    return [statistics.median(record) for record in times]


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
