"""Independent jobs, run here, in other processes or on Dask. A finished one is never run again."""

import hashlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from judder import __version__
from judder.errors import JudderError, require
from judder.files import replacing
from judder.progress import Update
from judder.threads import cores, finished

log = logging.getLogger(__name__)

Result = TypeVar("Result", bound=BaseModel)
Job = Callable[[Update], Result]

_CONNECT_S = 15
# Seeding torch and setting its threads act on a whole process, which a worker's threads share.
_ONE_AT_A_TIME = threading.Lock()


def job_key(*facts: object) -> str:
    """A name that changes with anything that would change a job's result."""
    return hashlib.sha256(repr((__version__, facts)).encode()).hexdigest()[:24]


def run_jobs(
    jobs: Mapping[str, Job[Result]],
    kind: type[Result],
    folder: Path,
    update: Update,
    *,
    scheduler: str | None = None,
    processes: int = 1,
) -> list[Result]:
    """The jobs' results, in order. Each is kept in ``folder`` as JSON, under its key."""
    results: dict[str, Result] = {}
    for key in jobs:
        with suppress(FileNotFoundError, ValidationError):
            results[key] = kind.model_validate_json((folder / f"{key}.json").read_bytes())
    waiting = {key: job for key, job in jobs.items() if key not in results}
    if results and waiting:
        log.warning(f"Resuming: {len(results)} of {len(jobs)} runs are done already, in {folder}.")

    def advance(done: float = 0, total: float = 1, state: str = "") -> None:
        count = len(results)
        update(count + done / total, len(jobs), f"{count} of {len(jobs)} runs done. {state}")

    def keep(key: str, result: Result) -> None:
        with replacing(folder / f"{key}.json") as temporary:
            temporary.write_text(result.model_dump_json(), encoding="utf-8")
        results[key] = result
        advance()

    advance()
    if waiting and (scheduler or processes > 1):
        with _cluster(scheduler) if scheduler else _pool(processes) as executor:
            keys = {executor.submit(_run_alone, job): key for key, job in waiting.items()}
            for future in finished(keys):
                keep(keys[future], future.result())
    else:
        for key, job in waiting.items():
            keep(key, job(advance))
    return [results[key] for key in jobs]


def _run_alone(job: Job[Result]) -> Result:
    with _ONE_AT_A_TIME:
        return job(lambda *_: None)


@contextmanager
def _pool(processes: int) -> Iterator[Executor]:
    """Processes that share the cores. Small networks gain far more from this than from threads."""
    context = multiprocessing.get_context("spawn")
    threads = max(cores() // processes, 1)
    others = set(context.active_children())
    pool = ProcessPoolExecutor(processes, context, _use_threads, (threads,))
    try:
        yield pool
    except BrokenProcessPool as error:
        raise JudderError(
            "A job's process was killed, perhaps for lack of memory. Repeat the command to resume, "
            "with a lower --processes."
        ) from error
    finally:
        for child in set(context.active_children()) - others:
            child.kill()
        pool.shutdown(cancel_futures=True)


def _use_threads(count: int) -> None:
    import torch

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=end_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = str(count)
    torch.set_num_threads(count)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    """If a worker dies, Dask gives its job to another."""
    require("cluster", "--scheduler")
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JudderError(
            f"No Dask scheduler answers at {scheduler}. Its address looks like tcp://HOST:8786."
        ) from error
    with client:
        client.wait_for_workers(1)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        gpus = any(worker["resources"].get("GPU") for worker in workers)
        try:
            yield client.get_executor(pure=False, resources={"GPU": 1} if gpus else None)
        except KilledWorker as error:
            raise JudderError(
                "A job killed every worker that took it, perhaps for lack of memory. Give the "
                "workers more, and repeat the command to resume."
            ) from error
