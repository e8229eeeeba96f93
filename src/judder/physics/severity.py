"""Vibration velocity, and its zone in ISO 20816-3."""

from bisect import bisect_left

import numpy as np

from judder import units
from judder.errors import DataError, listing
from judder.physics.resonance import Floats

BAND_HZ = (10.0, 1000.0)
# Where zones A, B and C end, in mm/s RMS. Large machines (group 1) are over 300 kW, and medium
# ones (group 2) from 15 to 300 kW. Their supports are rigid or flexible.
MACHINE_CLASSES = {
    "large-rigid": (2.3, 4.5, 7.1),
    "large-flexible": (3.5, 7.1, 11.0),
    "medium-rigid": (1.4, 2.8, 4.5),
    "medium-flexible": (2.3, 4.5, 7.1),
}
ZONES = {
    "A": "usual for a new machine",
    "B": "fit for long-term running",
    "C": "unfit for long-term running",
    "D": "severe enough to do damage",
}
QUANTITIES = ("displacement", "velocity", "acceleration")
_DERIVATIVES = {"mm": 1, "mm/s": 0, "mm/s2": -1}  # that make a velocity of each unit


def velocity_mm_s(power: Floats, step_hz: float, unit: str | None) -> float | None:
    """RMS over `BAND_HZ`, from the mean square in each bin. None if the unit does not convert."""
    first, last = (round(hz / step_hz) for hz in BAND_HZ)
    bins = np.arange(max(first, 1), last + 1)
    for wanted, derivative in _DERIVATIVES.items():
        if (factor := units.factor(unit, wanted)) and last < len(power):
            weights = (2 * np.pi * step_hz * bins) ** (2 * derivative)
            return factor * float(np.sqrt(power[bins] @ weights))
    return None


def zone_limits(machine_class: str) -> tuple[float, float, float]:
    name = "-".join(machine_class.casefold().replace("_", " ").replace("-", " ").split())
    if name not in MACHINE_CLASSES:
        raise DataError(
            f"The machine class must be one of {listing(MACHINE_CLASSES)}, not {machine_class!r}."
        )
    return MACHINE_CLASSES[name]


def zone(velocity_mm_s: float, limits: tuple[float, float, float]) -> str:
    return list(ZONES)[bisect_left(limits, velocity_mm_s)]
