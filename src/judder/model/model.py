"""One class runs every model: a front end, an ONNX graph and a card."""

import io
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder.data import Data, Dataset, Entry
from judder.data.dataset import with_columns
from judder.data.manifest import COLUMNS, column_name
from judder.data.series import lives
from judder.errors import DataError, ModelError, UsageError, listing
from judder.files import PathLike
from judder.model import archive
from judder.model.card import Card, Cells, Past
from judder.model.graph import Graph, agree
from judder.model.prediction import Prediction
from judder.model.windows import WindowCard
from judder.recording import Recording, Samples, Signal

log = logging.getLogger(__name__)


class Model:
    """A trained model. Get one from `judder.load` or `judder.train`."""

    def __init__(
        self, card: Card, member: Callable[[str], bytes], graph: Graph | None = None
    ) -> None:
        """``member`` gives the other members of the model file, by name, when they are needed."""
        self.card = card
        self.member = member
        self.graph = graph or Graph(member(archive.GRAPH))
        signal, expected = (
            np.lib.format.read_array(io.BytesIO(member(name)), allow_pickle=False)
            for name in (archive.CHECK, archive.EXPECTED)
        )
        if not agree(self.graph(card.probe(signal)), expected):
            raise ModelError("it does not give the expected output for its own check signal")
        if isinstance(card, WindowCard) and expected.shape[1] != len(card.labels):
            raise ModelError(f"it has {len(card.labels)} labels for {expected.shape[1]} classes")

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
        past: Past | None = None,
        **columns: object,
    ) -> Prediction:
        """Answer for one recording: a `Recording`, a file, a data set's entry, or an array.

        A file is streamed, so it may be larger than memory. Other keywords are columns of a
        manifest, such as ``rpm=1797``. ``past`` is a dict that the model keeps for one asset: pass
        the same one with each of its recordings, in order.
        """
        if not isinstance(recording, Recording | Entry | str | os.PathLike):
            recording = Recording(recording, sample_rate)
        entries = Dataset(recording, sample_rate=sample_rate, channel=channel).entries
        if len(entries) != 1:
            raise UsageError(
                f"predict takes one recording, not {len(entries)}. Use predict_all for a data set."
            )
        [entry] = self.with_columns(entries, columns)
        return self.predict_signal(entry.open(self.card.channels), entry.cells, past)

    def with_columns(self, entries: Sequence[Entry], columns: Mapping[str, object]) -> list[Entry]:
        """Entries with these values in place of their own. A misspelt name gets a note."""
        if unused := set(map(column_name, columns)).difference(COLUMNS, self.card.columns):
            takes = f" Its own are: {listing(self.card.columns)}." if self.card.columns else ""
            log.warning(f"The model has no input called {listing(sorted(unused))}.{takes}")
        return with_columns(entries, columns)

    def predict_all(self, data: Data) -> list[Prediction | DataError]:
        """Answer for each recording, in the order given. One that fails gives its error.

        Each asset's recordings are taken by their ``order``, so an answer may use earlier ones.
        """
        entries = Dataset(data).entries
        answers: dict[int, Prediction | DataError] = {}
        for life in lives(entries):
            past: Past = {}
            for index in life:
                try:
                    signal = entries[index].open(self.card.channels)
                    answers[index] = self.predict_signal(signal, entries[index].cells, past)
                except DataError as error:
                    answers[index] = error.with_traceback(None)
        return [answers[index] for index in range(len(entries))]

    def predict_signal(
        self, signal: Signal, cells: Cells | None = None, past: Past | None = None
    ) -> Prediction:
        """Answer for a signal whose channels are already the model's, in order."""
        return self.card.answer(self.graph, signal, cells or {}, {} if past is None else past)

    @property
    def window_card(self) -> WindowCard:
        """The card of a model that classifies windows."""
        if not isinstance(self.card, WindowCard):
            raise UsageError(f"A {self.card.preset} model does not classify windows.")
        return self.card

    def predict_windows(self, windows: Samples) -> NDArray[np.float32]:
        """Probabilities for ``(count, channels, window)``, already through `Frontend.condition`."""
        return self.window_card.probabilities(self.graph, windows)

    def answer_windows(self, windows: Samples) -> list[Prediction]:
        """As `predict_windows`, with an answer of its own for each window."""
        return self.window_card.answer_windows(self.graph, windows)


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
