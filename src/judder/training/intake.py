"""Choosing what a model takes in: its rate, window, channels and units, and any columns."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from judder.data import Dataset
from judder.data.corpus import Corpus, Item
from judder.errors import UsageError, listing
from judder.metadata import FLUTE
from judder.recording import same_rate
from judder.transforms.bands import BandLevels
from judder.transforms.frontend import LEAST_WINDOW, MAX_WINDOW, MIN_WINDOW, Intake

MAX_BAND_CHANNELS = 32

_WINDOW_S = 0.17  # five revolutions of a shaft at 1,800 rpm
_REVOLUTIONS = 4  # at least, so that a slow shaft's faults strike several times in a window
_NEVER_INPUTS = ("file", "label", "asset", "wear_um")


def choose_intake(
    corpus: Corpus, window: int | None, *, filtered: bool = True, parent: Intake | None = None
) -> Intake:
    """A parent's rate and window are kept if the data allow. What it cannot take leaves the corpus.

    Unless ``filtered``, the shared low-pass filter is used only where the rates differ.
    """
    # A stray file that is too short to use must not set the rate for the rest.
    least = window or MIN_WINDOW
    usable = [item for item in corpus.items if item.stored.length >= least] or corpus.items
    intake = _at_lowest_rate(corpus, usable, window, filtered)
    long = [i for i in usable if i.duration_s * intake.sample_rate + 0.5 >= intake.window]
    if long and not any(same_rate(item.sample_rate, intake.sample_rate) for item in long):
        usable, intake = long, _at_lowest_rate(corpus, long, window, filtered)
    if parent:
        fits = intake.sample_rate >= parent.lowest_rate and window in (None, parent.window)
        if fits and _usual_duration_s(usable) * parent.sample_rate >= parent.window:
            kept = {"sample_rate": parent.sample_rate, "window": parent.window}
            intake = intake.model_copy(
                update=kept | {"low_pass": intake.low_pass or parent.low_pass}
            )
        else:
            corpus.note(
                f"Fine-tuning at {intake.sample_rate:g} Hz with windows of {intake.window}; "
                f"the first model had {parent.sample_rate:g} Hz and {parent.window}."
            )
    slowest = [i.entry.name for i in usable if same_rate(i.sample_rate, intake.sample_rate)]
    if slowest and 5 * len(slowest) <= len(usable):
        corpus.note(f"The model's rate is {intake.sample_rate:g} Hz, for {listing(slowest, 3)}.")
    corpus.keep_usable(intake)
    return intake


def _at_lowest_rate(
    corpus: Corpus, items: Sequence[Item], window: int | None, filtered: bool
) -> Intake:
    """So that every recording fills the whole band."""
    rates = [item.sample_rate for item in items]
    rate = Counter(each for each in rates if same_rate(each, min(rates))).most_common(1)[0][0]
    units = zip(*(item.signal.units for item in items), strict=True)
    return Intake(
        sample_rate=rate,
        low_pass=filtered or not same_rate(rate, max(rates)),
        window=window or _window(items, rate),
        channels=corpus.channels,
        units=tuple(
            max(filter(None, each), key=Counter(each).__getitem__, default=None) for each in units
        ),
    )


def _window(items: Sequence[Item], rate: float) -> int:
    """A power of two that holds several revolutions, if the recordings are that long."""
    speeds = [rpm for item in items if (rpm := item.entry.metadata.rpm)]
    wanted_s = max(_WINDOW_S, _REVOLUTIONS * 60 / float(np.median(speeds)) if speeds else 0)
    exponent = min(
        round(math.log2(wanted_s * rate)), int(math.log2(_usual_duration_s(items) * rate + 0.5))
    )
    return int(np.clip(2.0**exponent, MIN_WINDOW, MAX_WINDOW))


def _usual_duration_s(items: Sequence[Item]) -> float:
    """A length that most recordings of every class reach."""
    durations = defaultdict(list)
    for item in items:
        durations[item.label].append(item.duration_s)
    return min(float(np.quantile(each, 0.25, method="higher")) for each in durations.values())


def usual_length(corpus: Corpus, most_rate: float = math.inf) -> int:
    """Samples at the lowest rate in the shortest recording, strays aside."""
    durations = np.array([item.duration_s for item in corpus.items])
    usable = np.flatnonzero(durations >= np.median(durations) / 2)
    rate = min(most_rate, *(corpus.items[index].sample_rate for index in usable))
    return int(durations[usable].min() * rate + 1e-6)


def band_intake(corpus: Corpus, window: int) -> Intake:
    """As `choose_intake`, within the limits of the models that read band levels."""
    if not LEAST_WINDOW <= window <= MAX_WINDOW:
        raise UsageError(f"window must be from {LEAST_WINDOW} to {MAX_WINDOW}, not {window}.")
    if len(corpus.channels) > MAX_BAND_CHANNELS:
        raise UsageError(
            f"The data have {len(corpus.channels)} channels, and this kind of model takes at most "
            f"{MAX_BAND_CHANNELS}. Choose some with --channel."
        )
    return choose_intake(corpus, window)


def band_levels(intake: Intake, n_fft: int, shares: ArrayLike, *, low_pass: bool) -> BandLevels:
    """With band edges at these shares of the sample rate, as far as the frames resolve them."""
    edges = np.unique(np.maximum(np.round(np.multiply(shares, n_fft)), 1)).astype(int)
    own = {"low_pass": low_pass, "n_fft": n_fft, "edges": edges.tolist()}
    return BandLevels.model_validate(dict(intake) | own)


def input_columns(dataset: Dataset, names: Sequence[str]) -> list[str]:
    """The columns that ``--inputs`` names, as the data spell them."""
    parts = [part.strip() for text in names for part in text.split(",") if part.strip()]
    columns = list(dict.fromkeys(map(dataset.column, parts)))
    for column in columns:
        if column in _NEVER_INPUTS or FLUTE.fullmatch(column):
            raise UsageError(
                f"{column} cannot be an input: it gives the answer or the recording away. "
                "Name conditions, such as speed, feed or material, and usage."
            )
    return columns
