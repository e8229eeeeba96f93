"""One class runs every model, by one route: measure, pass the gate, then judge."""

import hashlib
import io
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from judder.assessment import UNKNOWN, Assessment
from judder.data import Data, Dataset, Entry
from judder.data.dataset import One, one_entry
from judder.data.series import lives
from judder.errors import DataError, ModelError, listing
from judder.files import PathLike
from judder.measurement import Measurement
from judder.metadata import Metadata
from judder.model import archive, gate
from judder.model.card import FORMAT, Card, Reading, State
from judder.model.graph import Graph, agree
from judder.recording import Samples

log = logging.getLogger(__name__)


class Model:
    """A trained model. Get one from `judder.load` or `judder.train`."""

    def __init__(
        self, card: Card, member: Callable[[str], bytes], graph: Graph | None = None
    ) -> None:
        """``member`` gives the other members of the model file, by name, when they are needed."""
        self.card, self.member = card, member
        self.graph = graph or Graph(member(archive.GRAPH))
        check = [member(name) for name in (archive.CHECK, archive.EXPECTED)]
        signal, expected = (np.lib.format.read_array(io.BytesIO(each)) for each in check)
        if not agree(self.graph(card.probe(signal)), expected):
            raise ModelError("it does not give the expected output for its own check signal")
        if card.live_windows and expected.shape[1] != len(card.labels):
            raise ModelError(f"it has {len(card.labels)} labels for {expected.shape[1]} classes")
        # What it makes of its check signal tells it from any other model, even of the same day.
        self.identity = hashlib.sha256(b"".join(check)).hexdigest()[:16]

    def __repr__(self) -> str:
        return f"Model({self.card.preset!r}, labels={self.labels})"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.card.labels

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing one is replaced only once the new one is whole."""
        names = (archive.GRAPH, archive.WEIGHTS, archive.CHECK, archive.EXPECTED)
        card = self.card.model_copy(update={"format": FORMAT}).model_dump_json().encode()
        archive.write(path, {archive.CARD: card} | {name: self.member(name) for name in names})

    def predict(self, recording: One, *, past: State | None = None, **known: object) -> Assessment:
        """Answer for one recording: a `Recording`, a file, a data set's entry, or an array.

        Args:
            recording: A file is streamed, so it may be larger than memory.
            past: A dict that the model keeps for one asset. Pass the same one with each of that
                asset's recordings, in order.
            known: Columns of a manifest, such as ``sample_rate``, ``channel``, ``unit`` or ``rpm``.

        >>> from judder.model.builtin import bearing_model
        >>> from judder.physics import BearingRig
        >>> recording = BearingRig("inner", seed=0).record(rpm=1480)
        >>> answer = bearing_model().predict(recording, rpm=1500, bearing="6205", asset="fan")
        >>> answer.asset, answer.status, answer.findings[0].fault
        ('fan', 'alert', 'inner')
        """
        known = {k: v for k, v in known.items() if not (isinstance(v, float) and np.isnan(v))}
        entry = one_entry(recording, self.given(known), "predict_all")
        return self.assess(entry.measure(self.card.channels), past)

    def given(self, known: Mapping[str, object]) -> Metadata:
        """What a user says of every recording. A column that the model has no use for is noted."""
        named = {"unit" if name == "units" else name: value for name, value in known.items()}
        given, own = Metadata.given(named, self.card.columns), self.card.columns
        if unused := set(given.columns).difference(Metadata.terms(), own, ["order"]):
            takes = f" Its own are: {listing(own)}." if own else ""
            log.warning(f"The model has no input called {listing(sorted(unused))}.{takes}")
        return given

    def predict_all(self, data: Data) -> list[Assessment | DataError]:
        """Answer for each recording, in the order given. One that fails gives its error.

        Each asset's are taken by their ``order`` or ``time``, so an answer may use earlier ones.
        """
        entries = Dataset(data).entries
        return self.assess_all(entries, lambda index: entries[index].measure(self.card.channels))

    def assess_all(
        self, entries: Sequence[Entry], measurement: Callable[[int], Measurement]
    ) -> list[Assessment | DataError]:
        answers: dict[int, Assessment | DataError] = {}
        for life in lives(entries):
            state: State = {}
            for index in life:
                try:
                    answers[index] = self.assess(measurement(index), state)
                except DataError as error:
                    answers[index] = error.with_traceback(None)
        return [answers[index] for index in range(len(entries))]

    def assess(self, measurement: Measurement, state: State | None = None) -> Assessment:
        if gate.at_rest(measurement):
            return self.decline(measurement, "")
        return self._conclude(measurement, self.card.measure(self.graph, measurement), state)

    def assess_windows(
        self, windows: Samples, measurements: Sequence[Measurement]
    ) -> list[Assessment]:
        """As `assess`, for measurements of one window each, cut by the card's ``live_windows``."""
        readings = self.card.measure_windows(self.graph, windows, measurements)
        return [self._conclude(*each) for each in zip(measurements, readings, strict=True)]

    def decline(self, measurement: Measurement, reason: str) -> Assessment:
        """``unknown`` for this reason, unless the gate has a better one."""
        seconds = measurement.profile.length / measurement.signal.require_rate()
        reading = Reading(window_s=seconds, windows=self.card.even())
        return self._conclude(measurement, reading, reason=reason)

    def _conclude(
        self,
        measurement: Measurement,
        reading: Reading,
        state: State | None = None,
        reason: str = "",
    ) -> Assessment:
        card, profile, metadata = self.card, measurement.profile, measurement.metadata
        reading.notes[:0] = measurement.signal.notes + profile.problems()
        halt, reason = gate.screen(measurement, reading) or (None, reason)
        if reason:
            answer = card.answer(reading, reason)
        else:
            answer = card.judge(self.graph, reading, measurement, {} if state is None else state)
        if not halt and answer.status == UNKNOWN and gate.is_still(measurement):
            halt = "stopped"
        answer.file, answer.halt = measurement.signal.name, halt
        answer.asset = metadata.asset or None
        answer.time = metadata.time.isoformat() if metadata.time else None
        answer.indicators = {"rms": float(f"{profile.std[0]:.6g}")} | answer.indicators
        answer.findings.sort(key=lambda each: each.rank, reverse=True)
        return answer


def load(path: PathLike) -> Model:
    """Open a ``.judder`` file, and check that it gives the output that it gave when saved.

    >>> from judder.model.builtin import BEARING
    >>> load(BEARING).labels
    ('healthy', 'inner', 'outer', 'ball')
    """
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
