import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

import pytest
import torch
from distributed import Client, LocalCluster
from pydantic import BaseModel

from judder import JudderError, evaluate
from judder.evaluation import compare, experiment, jobs
from support import cuts, tones, write_tones

WEAR = {"model": "committee", "stages": [80, 140], "progress": False}
NOVELTY = {"model": "novelty", "progress": False}


class Square(BaseModel):
    value: int


def square(number, update):
    if number < 0:
        raise JudderError("negative")
    return Square(value=number**2)


def squares(folder, numbers, **options):
    work = {str(abs(number)): partial(square, number) for number in numbers}
    return [each.value for each in jobs.run_jobs(work, Square, folder, lambda *_: None, **options)]


def test_finished_jobs_are_kept_and_a_damaged_one_runs_again(tmp_path):
    with pytest.raises(JudderError, match="negative"):
        squares(tmp_path, [1, 2, -3])
    (tmp_path / "2.json").write_text('{"val')
    assert squares(tmp_path, [-1, 2, 3]) == [1, 4, 9]  # -1 would fail if it were run


def test_a_killed_evaluation_resumes_unless_the_data_changed(tmp_path, monkeypatch):
    scored, real = [], experiment.score

    def score(*given, **options):
        scored.append(None)
        if len(scored) in (3, 5):
            raise KeyboardInterrupt
        return real(*given, **options)

    monkeypatch.setattr(experiment, "score", score)
    monkeypatch.setenv("JUDDER_CACHE", str(tmp_path / "cache"))
    run = partial(compare, write_tones(tmp_path / "data"), ["forest"], progress=False)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert (run()[0].accuracy, len(scored)) == (1, 4)
    assert list((tmp_path / "cache" / "jobs").iterdir()) == []
    del scored[1:]
    with pytest.raises(KeyboardInterrupt):
        run()
    write_tones(tmp_path / "data", seed=1)
    scored += [None] * 2
    run()
    assert len(scored) == 8


def test_a_cluster_gives_the_local_results_and_survives_a_killed_worker(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tones(tmp_path / "data").parent)
    monkeypatch.setenv("JUDDER_CACHE", str(tmp_path))
    run = partial(compare, "data", ["serevit", "svm"], epochs=1, progress=False)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as on the workers
    local = run()
    torch.set_num_threads(threads)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, resources={"GPU": 1}, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        client.run(os.chdir, "/")
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            while not list(Path("jobs").glob("*.json")):
                time.sleep(0.01)
            address, tasks = max(client.processing().items(), key=lambda each: len(each[1]))
            needs = cluster.scheduler.tasks[tasks[0]].resource_restrictions
            os.kill(pids[address], signal.SIGKILL)
            killed.append(needs)

        threading.Thread(target=kill_a_busy_worker, daemon=True).start()
        remote = run(scheduler=cluster.scheduler_address)
    assert killed == [{"GPU": 1}]
    assert [each.to_dict() for each in remote] == [each.to_dict() for each in local]
    assert [each.histories for each in remote] == [each.histories for each in local]


def test_wear_and_novelty_run_on_a_cluster_as_they_do_here():
    runs = [partial(evaluate, cuts(), **WEAR), partial(evaluate, tones(), **NOVELTY)]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as cluster:
        for run in runs:
            assert run(scheduler=cluster.scheduler_address).to_dict() == run().to_dict()


@pytest.mark.parametrize(("data", "settings"), [(cuts, WEAR), (tones, NOVELTY)])
def test_wear_and_novelty_resume(data, settings, monkeypatch):
    whole, scored, real = evaluate(data(), **settings), [], experiment.score

    def score(*given):
        scored.append(None)
        if len(scored) == 3:
            raise KeyboardInterrupt
        return real(*given)

    monkeypatch.setattr(experiment, "score", score)
    with pytest.raises(KeyboardInterrupt):
        evaluate(data(), **settings)
    assert evaluate(data(), **settings).to_dict() == whole.to_dict()
    assert len(scored) == 4 + 1  # four jobs, and the one that was killed


def test_an_address_with_no_scheduler_is_named(tmp_path):
    with pytest.raises(JudderError, match="No Dask scheduler answers at nothing://here"):
        squares(tmp_path, [1], scheduler="nothing://here")
