"""Finding the shaft's speed and each fault's harmonic family, and describing them to a network.

A defect's impacts draw lines in the envelope spectrum at multiples of its order. Where it moves
through the load zone they have sidebands: one order apart for the inner race, and the cage's order
apart for a ball (McFadden and Smith, 1984). The weights here were set on simulated machines, and
the built-in diagnoser is trained on these very features, so a change needs a new one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judder.physics.bearings import Orders
from judder.transforms.envelope import BANDS, Envelopes, Floats, Lines, Values, envelopes

FAULTS = ("inner", "outer", "ball")
SPEED_TOLERANCE = 0.06  # an induction motor's slip, which a nameplate may leave out
_SLIP = 0.025  # how far the balls' slip and a catalogue's errors move a fault's order
_STEP = 0.0012  # of the search: under the width that `Lines.strength` gives a line
_WIDE = 0.012  # the width of a line that jitter has smeared
_HARMONICS = np.arange(1, 5)
_WEIGHTS = np.array([1, 0.8, 0.6, 0.5], np.float32)  # since jitter blurs the higher harmonics
_LOUD = 300  # over the floor of the pre-whitened envelope, as a severe fault's line is
_PLAIN_SPEED = 4.0  # a score that noise seldom reaches

# Where a family is read, in multiples of its own order and of its sidebands' spacing. Fractions
# show whether it is part of a finer family.
_LINES = np.array(
    [(h, side) for side in (0, -1, 1) for h in _HARMONICS]
    + [(h, side) for side in (-2, 2) for h in (1, 2)]
    + [(h, 0) for h in (1 / 2, 3 / 2, 5 / 2, 1 / 3, 2 / 3, 4 / 3)]
    + [(0, 1), (0, 2)]
)
_WIDE_LINES = [0, 1, 2, 4, 8]  # three harmonics, and the first one's nearest sidebands
_LAGS = np.array([0.5, 0.75, 0.88, 1, 1.12, 1.25, 1.5, 1.85, 2, 2.15, 2.5, 3, 3.5, 4])  # in impacts
FAMILIES = 2 * len(FAULTS) + 2  # two for each fault, the cage's and the shaft's


@dataclass(frozen=True)
class Families:
    """What one segment of signal shows. Orders are multiples of the nominal speed."""

    envelopes: Envelopes
    speed: float | None  # over the nominal one; None when no shaft line is plain
    orders: Floats  # of each family: two for each fault, then the cage's and the shaft's
    bands: NDArray[np.intp]  # the envelope in which each is clearest
    features: Values  # (FAMILIES, features)
    stray: float | None  # the order of loud impacts that neither shaft nor mains explains


def find_families(
    spectrum: NDArray[np.complex64], *, sample_rate: float, shaft_hz: float, bearing: Orders
) -> Families:
    """Each fault gets two families, so that a wrong speed cannot hide it.

    One lies near where the speed found puts it, and ignores the lines of shaft and mains. The
    other is the strongest wherever the nominal speed allows.
    """
    highest = 4.3 * max(bearing.bpfi, 2 * bearing.bsf) + 1.5
    found = envelopes(spectrum, sample_rate=sample_rate, shaft_hz=shaft_hz, highest=highest)
    lines = found.lines
    mains = np.array([50, 60]) / shaft_hz
    hum = np.outer(mains, [1, 2, 3, 4, 6, 8]).ravel()
    speed, sureness = _speed(spectrum, lines, hum)
    cleared = lines.without(np.r_[speed * np.arange(1, highest), hum[1::6], hum[3::6], hum[4::6]])

    families = []  # each: its order at the speed found, its own, and its sidebands' spacing
    for fault in FAULTS:
        order, side = bearing.impacts(fault), bearing.ftf if fault == "ball" else 1.0
        near = speed * _around(_SLIP)
        far = _around(SPEED_TOLERANCE + _SLIP)
        implied = np.where(np.abs(far / speed - 1) < _SLIP, speed, far)
        for where, scales, speeds in [(cleared, near, speed + 0 * near), (lines, far, implied)]:
            sides = side * (scales if fault == "ball" else speeds)
            best = _strongest(where, order * scales, sides, 0.1 if fault == "outer" else 0.35)
            families.append((order * speed, order * scales[best], sides[best]))
    cage = bearing.ftf * speed * _around(_SLIP)
    best = _strongest(cleared, cage, speed + 0 * cage, 0)
    families += [(bearing.ftf * speed, cage[best], speed), (speed, speed, bearing.ftf * speed)]
    expected, orders, sides = np.array(families).T

    views, bands = _views(found, cleared, orders, sides)
    resolution = np.maximum(1 / lines.revolutions, 0.001 * orders)
    synchronous = np.abs(orders - speed * np.rint(orders / speed))
    electric = np.abs(orders[:, None] - hum).min(axis=1)
    facts = [
        40 * (orders / expected - 1),
        np.log1p(np.abs(orders - expected) / resolution),
        20 * np.abs(orders / expected * speed - 1),
        np.log1p(np.minimum(synchronous / resolution, 10)),
        np.log1p(np.minimum(electric / resolution, 10)),
        np.log1p(sureness),
        np.log(lines.revolutions / 60),
    ]
    spacings = orders.copy()
    spacings[::2] = expected[::2]  # bursts draw no line, so there the order found is only noise
    autocorrelations = _autocorrelations(found, spacings)
    features = np.column_stack([views, autocorrelations, *np.broadcast_arrays(*facts)]).astype(
        np.float32
    )
    strays = cleared.ratio[:, -1] * (lines.orders > 1.5)
    stray = float(strays.argmax() * lines.step) if strays.max() > _LOUD else None
    return Families(
        found, speed if sureness > _PLAIN_SPEED else None, orders, bands, features, stray
    )


def _around(reach: float, step: float = _STEP) -> Floats:
    count = round(reach / step)
    return 1 + step * np.arange(-count, count + 1)


def _speed(spectrum: NDArray[np.complex64], lines: Lines, hum: Floats) -> tuple[float, float]:
    """The speed whose harmonics best fit the spectrum and the envelopes, and how well they do."""
    power = np.abs(spectrum[None, : round(14 * lines.revolutions)])
    raw = Lines.of(
        (power / (power.max() + np.float32(1e-30))) ** 2, 1 / lines.revolutions, lines.revolutions
    )
    speeds, harmonics = _around(SPEED_TOLERANCE, 0.0004), np.arange(1, 13)
    at = np.outer(speeds, harmonics)
    # Mains harmonics fit a motor's synchronous speed perfectly, so they count for little.
    trust = np.where(np.abs(at[..., None] - hum).min(axis=2) < 1.2 / lines.revolutions, 0.3, 1)
    trust *= harmonics**-0.5
    heard = (np.maximum(raw.strength(at, 0.0006)[..., 0] - 1, 0) * trust).sum(axis=1)
    beats = np.maximum(lines.strength(at[:, :3], 0.0006) - 1.5, 0) * trust[:, :3, None]
    scores = heard + 0.5 * beats.sum(axis=1).max(axis=1)
    likely = scores - 1.2 * np.log1p(((speeds - 1) / 0.015) ** 2)
    best = likely.argmax()
    return float(speeds[best]), float(scores[best])


def _strongest(lines: Lines, orders: Floats, sides: Floats, side_weight: float) -> int:
    centres = np.outer(orders, _HARMONICS)
    scores = _WEIGHTS @ lines.strength(centres)
    for sign in (-1, 1) if side_weight else ():
        sidebands = lines.strength(centres[:, :2] + sign * sides[:, None])
        scores += side_weight * sidebands.sum(axis=1)
    return int((scores.max(axis=1) + 0.5 * scores.mean(axis=1)).argmax())


def _autocorrelations(found: Envelopes, orders: Floats) -> Values:
    """How often an impact is followed by another at each family's spacing, and in between."""
    lags = np.rint(found.lags_per_revolution * _LAGS / orders[:, None]).astype(int)
    autocorrelations = found.autocorrelations.take(lags, axis=1, mode="wrap").swapaxes(0, 1)
    beyond = autocorrelations - autocorrelations.mean(axis=2, keepdims=True)
    return np.asarray(np.arcsinh(25 * beyond).reshape(FAMILIES, -1) / 1.5)


def _views(
    found: Envelopes, cleared: Lines, orders: Floats, sides: Floats
) -> tuple[Values, NDArray[np.intp]]:
    """Each family in its best plain band, its best pre-whitened band, and the whole of that."""
    lines = found.lines
    places = np.c_[orders, sides] @ _LINES.T
    narrow, own = lines.strength(places), cleared.strength(places[:, :4])
    wide = cleared.strength(places[:, _WIDE_LINES], _WIDE)
    depth = np.log10(lines.power(places[:, :2]) + 1e-8) + 4
    floor = np.log10(lines.floor[[len(lines.floor) // 8]] * lines.revolutions + 1e-6) + 2
    everywhere = lines.strength(np.arange(0.3, 12, max(0.02, 1 / lines.revolutions)))
    whole = np.vstack([floor, everywhere.max(0), 4 * everywhere.mean(0), found.log_kurtosis])
    every = np.concatenate([narrow, own, wide, depth, np.tile(whole, (FAMILIES, 1, 1))], axis=1)

    scores = _WEIGHTS @ (narrow[:, :4] + own) + wide.sum(axis=1) / 2
    best = scores.reshape(FAMILIES, 2, BANDS + 1).argmax(axis=2) + np.array([0, BANDS + 1])
    chosen = np.c_[best, np.full(FAMILIES, 2 * BANDS + 1)]
    views = every[np.arange(FAMILIES)[:, None], :, chosen].reshape(FAMILIES, -1)
    return views / 2, scores.argmax(axis=1)
