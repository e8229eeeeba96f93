"""The one route from a signal to a network's input. It is stored in the model file."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from judder import units
from judder.errors import DataError
from judder.recording import MAX_CHANNELS, Samples, Signal, same_rate
from judder.schema import Schema
from judder.transforms.cwt import scalogram
from judder.transforms.features import features
from judder.transforms.resampling import low_passed, resampled, windowed
from judder.transforms.stft import spectrogram
from judder.transforms.wavelet import CGAU8_CENTRE

Images = NDArray[np.float32]

MIN_WINDOW, MAX_WINDOW = 256, 1 << 20  # only the papers' own windows are shorter
LEAST_WINDOW = 32  # for band levels, which the short cuts of a slow log need
_Length = Annotated[int, Field(ge=1, le=MAX_WINDOW)]
_Side = Annotated[int, Field(ge=1, le=1024)]
_BATCH_VALUES = 1 << 16  # of images that one thread takes at a time, which stay in its cache
_CLIP = 8.0  # spreads from the centre, past which a level says nothing more


class Spectrogram(Schema):
    kind: Literal["spectrogram"] = "spectrogram"
    n_fft: _Length
    hop: _Length
    bins: _Length  # how many are kept, from 0 Hz up
    remove_mean: bool

    def __call__(self, windows: Samples, sample_rate: float, width: int) -> Images:
        if self.remove_mean:
            windows = windows - windows.mean(axis=-1, keepdims=True)
        db = spectrogram(windows, n_fft=self.n_fft, hop=self.hop, sample_rate=sample_rate)
        return db[..., : self.bins, :]

    def frequencies_hz(self, sample_rate: float) -> NDArray[np.float64]:
        return np.arange(self.bins) * sample_rate / self.n_fft


class Scalogram(Schema):
    kind: Literal["scalogram"] = "scalogram"
    wavelet: Literal["cgau8"] = "cgau8"
    scales: tuple[Annotated[float, Field(ge=1, le=MAX_WINDOW)], ...] = Field(max_length=1024)
    precision: Literal[16] | None
    decibels: bool

    def __call__(self, windows: Samples, sample_rate: float, width: int) -> Images:
        centred = windows - windows.mean(axis=-1, keepdims=True)
        image = scalogram(
            centred, scales=self.scales, wavelet=self.wavelet, width=width, precision=self.precision
        )
        return 20 * np.log10(image + np.float32(1e-15)) if self.decibels else image

    def frequencies_hz(self, sample_rate: float) -> NDArray[np.float64]:
        return np.array([CGAU8_CENTRE * sample_rate / scale for scale in self.scales])


class Features(Schema):
    """The classic statistics of a window, as an image of one row."""

    kind: Literal["features"] = "features"

    def __call__(self, windows: Samples, sample_rate: float, width: int) -> Images:
        return features(windows)[..., None, :]

    def frequencies_hz(self, sample_rate: float) -> NDArray[np.float64]:
        return np.zeros(1)


Transform = Spectrogram | Scalogram | Features


class Levels(Schema):
    """Each channel's dB scale, fitted on training data. It keeps amplitude in the image."""

    centre_db: tuple[float, ...]
    spread_db: tuple[PositiveFloat, ...]


class Intake(Schema):
    """What every front end begins with: convert units, resample, filter and cut windows."""

    sample_rate: PositiveFloat
    low_pass: bool
    window: _Length
    channels: tuple[str, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    units: tuple[str | None, ...]

    @property
    def window_s(self) -> float:
        return self.window / self.sample_rate

    @property
    def lowest_rate(self) -> float:
        """The lowest rate that holds its band. Filtered, that ends well short of Nyquist."""
        return self.sample_rate * (0.95 if self.low_pass else 0.999)

    def gains(self, signal: Signal) -> Samples:
        """What takes each channel to this front end's unit; 1 where either is unknown."""
        gains = []
        for name, given, wanted in zip(signal.channels, signal.units, self.units, strict=True):
            gain = units.factor(given, wanted)
            if gain is None and units.quantity(given) and units.quantity(wanted):
                raise DataError(
                    f"{signal.name}: channel {name} is in {given}, which does not convert to the "
                    f"model's {wanted}. Select a channel of {units.quantity(wanted)}."
                )
            gains.append(gain or 1.0)
        return np.array(gains, np.float32)

    def condition(
        self, signal: Signal, blocks: Iterable[Samples] | None = None
    ) -> Iterator[Samples]:
        """A signal (or these blocks of it) in this front end's units, rate and band."""
        gains = self.gains(signal)[:, None]
        scaled = (block * gains for block in (signal.blocks() if blocks is None else blocks))
        at_rate = resampled(scaled, self._rate_of(signal), self.sample_rate)
        return low_passed(at_rate) if self.low_pass else at_rate

    def knows_units(self, signal: Signal) -> bool:
        return all(map(units.factor, signal.units, self.units))

    def check(self, signal: Signal, length: int) -> None:
        """Refuse a signal of this many samples, if this front end cannot take it."""
        rate, _ = self._rate_of(signal), self.gains(signal)
        ratio = 1 if same_rate(rate, self.sample_rate) else self.sample_rate / rate
        if length * ratio + 1e-6 < self.window:
            shorter = ", or train with a shorter --window" if self.window > MIN_WINDOW else ""
            raise DataError(
                f"{signal.name} lasts {length / rate:.3g} s, shorter than one window of "
                f"{self.window:,} samples ({self.window / self.sample_rate:.3g} s). "
                f"Record for longer{shorter}."
            )

    def windows(self, signal: Signal, most: int) -> Iterator[Samples]:
        """One checked pass, as batches of at most ``most`` windows."""

        def checked() -> Iterator[Samples]:
            length = 0
            for block in signal.blocks():
                length += block.shape[1]
                yield block
            self.check(signal, length)

        return windowed(self.condition(signal, checked()), self.window, most)

    def _rate_of(self, signal: Signal) -> float:
        sample_rate = signal.require_rate()
        if sample_rate < self.lowest_rate:
            raise DataError(
                f"{signal.name} is sampled at {sample_rate:g} Hz, too low for the band of a model "
                f"trained at {self.sample_rate:g} Hz. Record at {self.lowest_rate:g} Hz or more, "
                "or train a model at the lower rate."
            )
        return sample_rate


class Frontend(Intake):
    """Transforms and scales each window into an image.

    With ``levels``, a window is one image with a plane for each channel. Without, it is the
    papers' picture: for each channel one image, scaled to its own range and coloured in viridis.
    """

    transform: Transform = Field(discriminator="kind")
    height: _Side
    width: _Side
    levels: Levels | None = None

    @model_validator(mode="after")
    def _one_for_each_channel(self) -> Self:
        scales = [self.levels.centre_db, self.levels.spread_db] if self.levels else []
        if any(len(each) != len(self.channels) for each in [self.units, *scales]):
            raise ValueError("units and levels must have one entry for each channel")
        return self

    @property
    def views(self) -> int:
        """Images for each window."""
        return 1 if self.levels else len(self.channels)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of one image: planes, height and width."""
        return len(self.channels) if self.levels else 3, self.height, self.width

    @property
    def batch(self) -> int:
        """How many windows to give the graph at a time."""
        return max(_BATCH_VALUES // (self.views * math.prod(self.shape)), 1)

    def maps(self, windows: Samples) -> Images:
        """``(count, channels, window)`` to unscaled ``(count, channels, height, width)``."""
        return self._enlarged(self._shrunk(windows))

    def images(self, windows: Samples) -> Images:
        """``(count, channels, window)`` to the network's ``(count * views, *shape)``."""
        maps = self._shrunk(windows)  # enlarging comes last, as it only repeats pixels
        if self.levels:
            centre = np.array(self.levels.centre_db, np.float32)[:, None, None]
            spread = np.array(self.levels.spread_db, np.float32)[:, None, None]
            return self._enlarged(np.clip((maps - centre) / spread, -_CLIP, _CLIP))
        maps = maps.reshape(-1, *maps.shape[2:])
        low = maps.min(axis=(1, 2), keepdims=True)
        extent = np.maximum(maps.max(axis=(1, 2), keepdims=True) - low, np.float32(1e-30))
        shades = np.minimum((maps - low) / extent * 256, 255).astype(np.uint8)
        return self._enlarged(np.stack([plane.take(shades) for plane in _viridis()], axis=1))

    def _shrunk(self, windows: Samples) -> Images:
        maps = self.transform(windows, self.sample_rate, self.width)
        return _shrink(_shrink(maps, self.width, -1), self.height, -2)

    def _enlarged(self, maps: Images) -> Images:
        return np.ascontiguousarray(_enlarge(_enlarge(maps, self.width, -1), self.height, -2))

    def frequencies_hz(self) -> NDArray[np.float32]:
        """What each row of an image stands for."""
        rows = self.transform.frequencies_hz(self.sample_rate)
        return _enlarge(_shrink(rows.astype(np.float32), self.height, -1), self.height, -1)


def _enlarge(values: Images, size: int, axis: int) -> Images:
    """By nearest neighbour, if the axis is shorter than ``size``."""
    have = values.shape[axis]
    nearest = (2 * np.arange(size) + 1) * have // (2 * size)
    return values.take(nearest, axis, mode="clip") if have < size else values


def _shrink(values: Images, size: int, axis: int) -> Images:
    """By averaging, if the axis is longer than ``size``."""
    have = values.shape[axis]
    if have <= size:
        return values
    starts = np.arange(size + 1) * have // size
    counts = np.diff(starts).astype(np.float32).reshape(-1, *[1] * (-axis - 1))
    result: Images = np.add.reduceat(values, starts[:-1], axis) / counts
    return result


@cache
def _viridis() -> Images:
    """The colour table as ``(3, 256)``, scaled to [-1, 1]."""
    from matplotlib import colormaps

    return np.array(2 * colormaps["viridis"](np.arange(256))[:, :3].T - 1, np.float32, order="C")
