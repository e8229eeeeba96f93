"""The evidence for a diagnosis, as an analyst would ask for it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from judder.physics.machine import Kinematics
from judder.transforms.envelope import BANDS, Values
from judder.transforms.families import FAULTS, Families

NAMES = {"inner": "BPFI", "outer": "BPFO", "ball": "2×BSF", "cage": "FTF"}
DESCRIPTIONS = {
    "inner": "an inner-race fault",
    "outer": "an outer-race fault",
    "ball": "a ball fault",
}
NOISE_DB = 10  # how far over its floor noise alone may reach
_HARMONICS = np.arange(1, 4)
_POINTS = 900  # of a drawn spectrum
_LAGS = 6.5  # of the drawn autocorrelation, in periods of the slowest impacts


@dataclass(frozen=True)
class Line:
    """Where one part of the bearing would show, and the most that is near there."""

    part: str
    name: str
    expected_hz: float
    found_hz: float
    harmonics_db: list[float]  # the first three, over the floor
    echo: float  # the envelope autocorrelation, at a lag of one period

    @property
    def found(self) -> bool:
        return max(self.harmonics_db) > NOISE_DB

    @property
    def cells(self) -> list[str]:
        """A row of a table."""
        levels = (f"{level:.0f}" for level in self.harmonics_db)
        found = f"{self.found_hz:.4g}" if self.found else "none"
        return [self.part, self.name, f"{self.expected_hz:.4g}", found, *levels, f"{self.echo:.2f}"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The envelope spectrum of one band of one segment, and what lies at the fault frequencies."""

    start_s: float
    revolutions: float
    kinematics: Kinematics
    found_rpm: float | None  # None when no shaft line is plain, and the nominal speed was used
    band_hz: tuple[float, float]
    whitened: bool
    fault: str | None  # that the band was chosen for
    stray_hz: float | None  # the loudest impacts, if loud, that are not the shaft's or the mains'
    lines: list[Line]
    step_hz: float
    spectrum: Values = field(repr=False)  # amplitude over the local floor, every ``step_hz``
    lag_s: float
    autocorrelation: Values = field(repr=False)  # every ``lag_s``

    @classmethod
    def of(
        cls, families: Families, kinematics: Kinematics, start_s: float, fault: str | None
    ) -> "Evidence":
        """In the band where ``fault`` is clearest; with none, in the whole pre-whitened band."""
        found = families.envelopes
        lines, speed = found.lines, families.speed or 1.0
        band = 2 * BANDS + 1
        chosen = dict(zip(NAMES, range(0, len(families.orders), 2), strict=True))
        if fault:
            chosen[fault] += families.speed is None  # the family that does not rest on the speed
            band = int(families.bands[chosen[fault]])
        orders = [*map(kinematics.bearing.impacts, FAULTS), kinematics.bearing.ftf]
        rows = []
        for (part, family), order in zip(chosen.items(), orders, strict=True):
            bins = np.rint(families.orders[family] * _HARMONICS / lines.step).astype(int)
            peaks = lines.ratio[bins[:, None] + np.arange(-1, 2), band].max(axis=1)
            echo = found.autocorrelations[1].take(
                round(found.lags_per_revolution / order / speed), mode="wrap"
            )
            rows.append(
                Line(
                    part,
                    NAMES[part],
                    round(order * speed * kinematics.hz, 3),
                    round(float(families.orders[family] * kinematics.hz), 3),
                    [round(10 * float(np.log10(max(peak, 1))), 1) for peak in peaks],
                    round(float(echo), 2),
                )
            )
        shown = lines.ratio[: round(3.4 * max(orders) / lines.step), band]
        pooled = max(len(shown) // _POINTS, 1)
        low, high = found.bands_hz[band].round().tolist()
        return cls(
            start_s,
            lines.revolutions,
            kinematics,
            families.speed and round(families.speed * kinematics.rpm, 1),
            (low, high),
            band > BANDS,
            fault,
            families.stray and families.stray * kinematics.hz,
            rows,
            pooled * lines.step * kinematics.hz,
            np.sqrt(np.maximum.reduceat(shown, np.arange(0, len(shown), pooled))),
            1 / (found.lags_per_revolution * kinematics.hz),
            found.autocorrelations[
                1, : round(_LAGS * found.lags_per_revolution / kinematics.bearing.bpfo)
            ].copy(),
        )

    @property
    def band(self) -> str:
        return f"{self.band_hz[0]:.0f}–{self.band_hz[1]:.0f} Hz" + " pre-whitened" * self.whitened

    @property
    def clue(self) -> str:
        """What shows the fault that the band was chosen for, if there is one."""
        for line in (each for each in self.lines if each.part == self.fault):
            level = f"{line.found_hz:.4g} Hz {max(line.harmonics_db):+.0f} dB"
            shown = level if line.found else f"autocorrelation {line.echo:.2f}"
            return f"{line.name} {shown} in {self.band}"
        return ""

    @property
    def indicators(self) -> dict[str, float | None]:
        levels = {f"{line.part}_db": max(line.harmonics_db) for line in self.lines}
        return {"rpm": self.found_rpm, **levels}

    def to_dict(self) -> dict[str, Any]:
        return {
            "start_s": round(self.start_s, 6),
            "revolutions": round(self.revolutions, 1),
            "nominal_rpm": self.kinematics.rpm,
            "found_rpm": self.found_rpm,
            "orders": {name: round(x, 4) for name, x in self.kinematics.bearing._asdict().items()},
            "band_hz": list(self.band_hz),
            "whitened": self.whitened,
            "lines": [vars(line) for line in self.lines],
        }
