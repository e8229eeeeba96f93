"""Independent jobs, run here, in other processes or on Dask. A finished one is never run again."""

import hashlib
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from judder import __version__
from judder.errors import JudderError, require
from judder.files import replacing
from judder.progress import Update
from judder.threads import cores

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
        from joblib import Parallel, delayed

        with _cluster(scheduler) if scheduler else _pool(processes):
            # A cluster may grow. A pool with jobs queued prints a traceback at Ctrl-C.
            queued = "all" if scheduler else "n_jobs"
            run = Parallel(return_as="generator_unordered", batch_size=1, pre_dispatch=queued)
            for key, result in run(delayed(_run_alone)(*each) for each in waiting.items()):
                keep(key, result)
    else:
        for key, job in waiting.items():
            keep(key, job(advance))
    return [results[key] for key in jobs]


def _run_alone(key: str, job: Job[Result]) -> tuple[str, Result]:
    with _ONE_AT_A_TIME:
        return key, job(lambda *_: None)


@contextmanager
def _pool(processes: int) -> Iterator[None]:
    """Processes that share the cores. Small networks gain far more from this than from threads."""
    from joblib import parallel_config

    own = {"inner_max_num_threads": max(cores() // processes, 1), "initializer": _serve_parent}
    try:
        with parallel_config("loky", n_jobs=processes, **own):
            yield
    except BrokenProcessPool as error:
        raise JudderError(
            "A job's process was killed, perhaps for lack of memory. Repeat the command to resume, "
            "with a lower --processes."
        ) from error


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end if that is killed, which joblib's workers would not."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


@contextmanager
def _cluster(scheduler: str) -> Iterator[None]:
    """If a worker dies, Dask gives its job to another."""
    require("cluster", "--scheduler")
    from distributed import Client, KilledWorker
    from joblib import parallel_config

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
            with parallel_config("dask", client=client, resources={"GPU": 1} if gpus else None):
                yield
        except KilledWorker as error:
            raise JudderError(
                "A job killed every worker that took it, perhaps for lack of memory. Give the "
                "workers more, and repeat the command to resume."
            ) from error
