"""Cross-validation as jobs: one for each model and fold, able to run on another machine."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from judder.data import Entry
from judder.data.corpus import Corpus, Part
from judder.data.public.download import cache_folder
from judder.data.splits import Split, cross_validation
from judder.data.store import Store
from judder.errors import DataError, listing
from judder.evaluation.jobs import job_key, run_jobs
from judder.evaluation.result import Evaluation
from judder.evaluation.tally import Fold, score, summarise
from judder.progress import Update, bar
from judder.training.api import labelled_corpus
from judder.training.choices import make_learners
from judder.training.learner import Learner, Options
from judder.training.own import is_own


@dataclass(frozen=True)
class Prepared:
    corpus: Corpus
    learners: list[Learner]
    splits: list[Split]
    key: str  # the same wherever the same data are prepared in the same way


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs to read the data and split them as this process does."""

    entries: Sequence[Entry]
    names: Sequence[str]
    options: Options
    group_by: str
    folds: int
    snr_db: float | None
    seed: int
    examples: bool
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def prepare(self, store: Store, *, progress: bool = False) -> Prepared:
        corpus = labelled_corpus(self.entries, store, self.options, progress)
        learners = make_learners(corpus, self.names, self.options)
        if self.snr_db is not None:
            corpus.add_noise(self.snr_db, min(i.sample_rate for i in corpus.items), self.seed)
        splits = cross_validation(
            [Part(item) for item in corpus.items],
            group_by=self.group_by,
            folds=self.folds,
            window_s=max(learner.window_s for learner in learners),
            seed=self.seed,
        )
        for number, split in enumerate(splits, 1):
            if len({part.item.label for part in split.train}) < 2:
                raise DataError(
                    f"Fold {number} leaves one class to train on. Use another --group-by."
                )
        token = self.token if any(map(is_own, self.names)) else ""  # which stops it resuming
        key = job_key(corpus.digest(), replace(self, entries=[], token=token))
        return Prepared(corpus, learners, splits, key)

    def run(self, scheduler: str | None, *, progress: bool) -> list[Evaluation]:
        """Finished jobs wait in the user's cache until all are done, so a killed run resumes."""
        with Store() as store:
            ready = self.prepare(store, progress=progress)
            work = (
                partial(self._anywhere()._elsewhere, ready.key)
                if scheduler
                else partial(self._fold, ready)
            )
            jobs = {
                f"{ready.key}-{model}-{fold}": partial(work, model, fold)
                for model in range(len(self.names))
                for fold in range(len(ready.splits))
            }
            folder = cache_folder() / "jobs"
            with bar(f"Cross-validating {listing(self.names, 3)}", show=progress) as update:
                folds = iter(run_jobs(jobs, Fold, folder, update, scheduler=scheduler))
            for key in jobs:
                with suppress(FileNotFoundError):
                    (folder / f"{key}.json").unlink()
        corpus, method = ready.corpus, self._method(ready)
        return [
            summarise(
                name,
                [(next(folds), split.test, split.exposures()) for split in ready.splits],
                corpus.labels,
                corpus,
                method,
                self.snr_db,
            )
            for name in self.names
        ]

    def _anywhere(self) -> "Experiment":
        return replace(self, entries=[absolute(entry) for entry in self.entries])

    def _elsewhere(self, key: str, model: int, fold: int, update: Update) -> Fold:
        if self.token not in _LATEST:
            _LATEST.clear()
            _LATEST[self.token] = self.prepare(Store())
        if _LATEST[self.token].key != key:
            raise DataError(
                "A worker finds other data, or has another version of Judder. Workers must see "
                "the recordings at the same paths as this machine does."
            )
        return self._fold(_LATEST[self.token], model, fold, update)

    def _fold(self, ready: Prepared, model: int, fold: int, update: Update) -> Fold:
        split = ready.splits[fold]
        trained = ready.learners[model].fit(split.train, seed=self.seed, update=update)
        return score(trained, split.test, with_examples=self.examples)

    def _method(self, ready: Prepared) -> str:
        shared = set().union(*(split.shared(self.group_by) for split in ready.splits))
        method = f"{len(ready.splits)}-fold cross-validation"
        if shared < set(ready.corpus.labels):
            method += f" by {self.group_by}"
            method += f", except for {listing(sorted(shared))}" if shared else ""
        return method


_LATEST: dict[str, Prepared] = {}  # a worker reads the data once for all of an experiment's jobs


def absolute(entry: Entry) -> Entry:
    """The same entry, for a process that works in another folder."""
    path = entry.recording
    return replace(entry, recording=path.absolute()) if isinstance(path, Path) else entry
