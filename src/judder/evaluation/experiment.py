"""Every task's cross-validation: a job for each model and fold, able to run on another machine."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from judder.data import Entry
from judder.data.public.download import cache_folder
from judder.errors import DataError, listing
from judder.evaluation.jobs import job_key, run_jobs
from judder.evaluation.scoring import score, summarise
from judder.model.task import Fold, Result
from judder.progress import Update, bar
from judder.settings.learning import Learning
from judder.training.task import make_task


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs to read the data and split them as this process does."""

    entries: Sequence[Entry]
    settings: Learning
    examples: bool
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def run(self, *, progress: bool) -> list[Result]:
        """Finished jobs wait in the user's cache until all are done, so a killed run resumes."""
        ready, scheduler = _Prepared(self, progress=progress), self.settings.scheduler
        names, folder = [each.preset for each in ready.learners], cache_folder() / "jobs"
        anywhere = replace(self, entries=[each.absolute() for each in self.entries if scheduler])
        work = partial(_on_a_worker, anywhere, ready.key) if scheduler else ready.fold
        jobs = {
            f"{ready.key}-{model}-{fold}": partial(work, model, fold)
            for model in range(len(names))
            for fold in range(len(ready.splits))
        }
        with (
            ready.task.store,
            bar(f"Cross-validating {listing(names, 3)}", show=progress) as update,
        ):
            folds = iter(run_jobs(jobs, Fold, folder, update, scheduler=scheduler))
        for key in jobs:
            (folder / f"{key}.json").unlink(missing_ok=True)
        tests = [(split, split.leakages()) for split in ready.splits]
        return [
            summarise(ready.task, name, ready.method, [(next(folds), *test) for test in tests])
            for name in names
        ]


class _Prepared:
    def __init__(self, experiment: Experiment, *, progress: bool = False) -> None:
        settings, self._examples = replace(experiment.settings, scheduler=None), experiment.examples
        task = self.task = make_task(experiment.entries, settings, None, progress=progress)
        self.learners = task.learners()
        self.splits, self.method = task.splits(self.learners)
        # It is the same wherever the same data are prepared in the same way.
        token = "" if task.resumes else experiment.token
        self.key = job_key(task.corpus.digest(), settings, self._examples, token)

    def fold(self, model: int, fold: int, update: Update) -> Fold:
        split, seed = self.splits[fold], self.task.settings.seed
        trained = self.learners[model].fit(split.train, seed=seed, update=update)
        return score(self.task, trained, split, self._examples)


_LATEST: dict[str, _Prepared] = {}  # a worker reads the data once for all of an experiment's jobs


def _on_a_worker(experiment: Experiment, key: str, model: int, fold: int, update: Update) -> Fold:
    if experiment.token not in _LATEST:
        _LATEST.clear()
        _LATEST[experiment.token] = _Prepared(experiment)
    if _LATEST[experiment.token].key != key:
        raise DataError(
            "A worker finds other data, or has another version of Judder. Workers must see "
            "the recordings at the same paths as this machine does."
        )
    return _LATEST[experiment.token].fold(model, fold, update)
