"""One class runs every model: a front end, an ONNX graph and a card."""

import io
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder import units
from judder.data import Dataset, Entry
from judder.errors import ModelError, UsageError
from judder.files import PathLike
from judder.model import archive
from judder.model.card import Card
from judder.model.graph import Graph, agree
from judder.model.prediction import UNKNOWN, Prediction
from judder.quality import Profile
from judder.recording import Recording, Samples, Signal
from judder.transforms.resampling import windowed

_BATCH_VALUES = 1 << 17  # of images at a time: enough to fill the cores, few enough for the cache
_LEVEL_MARGIN = 3.0


class Model:
    """A trained model. Get one from `judder.load` or `judder.train`."""

    def __init__(self, card: Card, member: Callable[[str], bytes]) -> None:
        """``member`` gives the other members of the model file, by name, when they are needed."""
        self.card = card
        self.member = member
        self._graph = Graph(member(archive.GRAPH))
        signal, expected = (
            np.lib.format.read_array(io.BytesIO(member(name)), allow_pickle=False)
            for name in (archive.CHECK, archive.EXPECTED)
        )
        logits = self._graph(card.frontend.images(signal))
        if not agree(logits, expected) or logits.shape[1] != len(card.labels):
            raise ModelError("it does not give the expected output for its own check signal")

    def __repr__(self) -> str:
        return f"Model({self.card.preset!r}, labels={self.labels})"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.card.labels

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is whole."""
        names = (archive.GRAPH, archive.WEIGHTS, archive.CHECK, archive.EXPECTED)
        card = self.card.model_dump_json().encode()
        archive.write(path, {archive.CARD: card} | {name: self.member(name) for name in names})

    def predict(
        self,
        recording: Recording | Entry | PathLike | ArrayLike,
        *,
        sample_rate: float | None = None,
        channel: str | Sequence[str] | None = None,
    ) -> Prediction:
        """Classify one recording: a `Recording`, a file, a data set's entry, or an array.

        A file is streamed, so it may be larger than memory.
        """
        if not isinstance(recording, Recording | Entry | str | os.PathLike):
            recording = Recording(recording, sample_rate)
        entries = Dataset(recording, sample_rate=sample_rate, channel=channel).entries
        if len(entries) != 1:
            raise UsageError(
                f"predict takes one recording, not {len(entries)}. "
                "Use [model.predict(entry) for entry in judder.Dataset(...)]."
            )
        return self.predict_signal(entries[0].open(self.card.frontend.channels))

    def predict_signal(self, signal: Signal) -> Prediction:
        """Classify a signal whose channels are already the model's, in order."""
        frontend = self.card.frontend
        profile = Profile(signal.channels)

        def checked() -> Iterator[Samples]:
            for block in signal.blocks():
                profile.add(block)
                frontend.check(signal, profile, whole=False)
                yield block
            frontend.check(signal, profile)

        blocks = frontend.condition(signal, checked())
        most = max(_BATCH_VALUES // (frontend.views * math.prod(frontend.shape)), 1)
        batches = [self.predict_windows(each) for each in windowed(blocks, frontend.window, most)]
        windows = np.concatenate(batches)
        mean = windows.mean(axis=0, dtype=np.float64)
        probabilities = dict(zip(self.labels, (mean / mean.sum()).tolist(), strict=True))
        label = self.labels[int(mean.argmax())]
        notes = signal.notes + profile.problems() + self._scale_notes(signal, profile, label)
        return Prediction(
            signal.name,
            UNKNOWN if profile.dead.all() else label,
            probabilities[label],
            probabilities,
            notes,
            frontend.window / frontend.sample_rate,
            windows,
        )

    def predict_windows(self, windows: Samples) -> NDArray[np.float32]:
        """Probabilities for ``(count, channels, window)``, already through `Frontend.condition`."""
        logits = self._graph(self.card.frontend.images(windows))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        by_view = (odds / odds.sum(axis=1, keepdims=True)).reshape(len(windows), -1, odds.shape[1])
        return np.asarray(by_view.mean(axis=1))

    def _scale_notes(self, signal: Signal, profile: Profile, label: str) -> list[str]:
        frontend, notes = self.card.frontend, []
        levels = profile.std * frontend.gains(signal)
        for index, (name, unit) in enumerate(zip(signal.channels, signal.units, strict=True)):
            if units.factor(unit, frontend.units[index]) not in (None, 1):
                notes.append(f"Converted {name} from {unit} to {frontend.units[index]}.")
            low, high = self.card.levels[label][index]
            if levels[index] and not low / _LEVEL_MARGIN <= levels[index] <= high * _LEVEL_MARGIN:
                notes.append(
                    f"Channel {name} is outside the training data: its level is "
                    f"{levels[index]:.3g}, where {label} ranged from {low:.3g} to {high:.3g}. "
                    "Check its unit and its sensor before trusting this answer."
                )
        return notes


def load(path: PathLike) -> Model:
    """Open a ``.judder`` file, and check that it gives the output that it gave when saved."""
    path = Path(path)
    card = archive.read_card(path)
    path, stamp = path.absolute(), path.stat().st_mtime_ns

    def member(name: str) -> bytes:
        """Weights are large and seldom needed, so members stay on disk."""
        if path.is_file() and path.stat().st_mtime_ns != stamp and archive.read_card(path) != card:
            raise ModelError(f"{path} has changed since it was loaded. Load it again.")
        return archive.read(path, name)

    try:
        return Model(card, member)
    except Exception as error:  # ONNX Runtime's errors share no other base class
        if isinstance(error, ModelError) and str(path) in str(error):
            raise
        cause = str(error).strip().splitlines()[0][:200] if str(error).strip() else "no cause given"
        raise ModelError(f"{path} is damaged, or cannot run here: {cause}.") from error
