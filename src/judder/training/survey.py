"""What wear and healthy-only models share: reading without classes, a front end, a small graph."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from judder.data import Dataset, Entry
from judder.data.corpus import Corpus
from judder.data.manifest import FLUTE
from judder.errors import UsageError
from judder.training.learner import Options
from judder.training.plan import make_plan
from judder.training.presets import PRESETS
from judder.transforms import Frontend
from judder.transforms.bands import BandLevels
from judder.transforms.frontend import LEAST_WINDOW, MAX_WINDOW, Intake

MAX_CHANNELS = 32
_NEVER_INPUTS = ("file", "label", "asset", "wear_um")


def input_columns(dataset: Dataset, names: str | Sequence[str] | None) -> list[str]:
    """The columns that ``--inputs`` names, as the data spell them."""
    given = [names] if isinstance(names, str) else names or ()
    parts = [part.strip() for text in given for part in text.split(",") if part.strip()]
    columns = list(dict.fromkeys(map(dataset.column, parts)))
    for column in columns:
        if column in _NEVER_INPUTS or FLUTE.fullmatch(column):
            raise UsageError(
                f"{column} cannot be an input: it gives the answer or the recording away. "
                "Name conditions, such as speed, feed or material, and usage."
            )
    return columns


def labelled(entries: Iterable[Entry], label: str) -> Dataset:
    """The same rows under one label, so that a corpus takes them all."""
    return Dataset(replace(entry, cells={**entry.cells, "label": label}) for entry in entries)


def usual_length(corpus: Corpus, most_rate: float = math.inf) -> int:
    """Samples at the lowest rate in the shortest recording, strays aside."""
    durations = np.array([item.duration_s for item in corpus.items])
    usable = np.flatnonzero(durations >= np.median(durations) / 2)
    rate = min(most_rate, *(corpus.items[index].sample_rate for index in usable))
    return int(durations[usable].min() * rate + 1e-6)


def scalograms(corpus: Corpus, window: int) -> Frontend:
    """P2ViT's front end. Recordings that it cannot take leave the corpus."""
    if not LEAST_WINDOW <= window <= MAX_WINDOW:
        raise UsageError(f"window must be from {LEAST_WINDOW} to {MAX_WINDOW}, not {window}.")
    if len(corpus.channels) > MAX_CHANNELS:
        raise UsageError(
            f"The data have {len(corpus.channels)} channels, and this kind of model takes at most "
            f"{MAX_CHANNELS}. Choose some with --channel."
        )
    return make_plan(corpus, "p2vit", PRESETS["p2vit"], Options(window=window)).frontend


def band_levels(intake: Intake, n_fft: int, shares: ArrayLike, *, low_pass: bool) -> BandLevels:
    """With band edges at these shares of the sample rate, as far as the frames resolve them."""
    edges = np.unique(np.maximum(np.round(np.multiply(shares, n_fft)), 1)).astype(int)
    own = {"low_pass": low_pass, "n_fft": n_fft, "edges": edges.tolist()}
    return BandLevels.model_validate(intake.model_dump(include=set(Intake.model_fields)) | own)


def graph(text: str, constants: Mapping[str, ArrayLike]) -> bytes:
    """A graph written in ONNX's own notation, with these float32 constants."""
    from onnx import numpy_helper, parser

    model = parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.array(values, np.float32), name)
        for name, values in constants.items()
    )
    return bytes(model.SerializeToString())
