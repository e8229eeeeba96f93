"""The description of a machine: what a user knows of it, in the form that the models take."""

from dataclasses import dataclass
from functools import lru_cache

from judder.errors import DataError
from judder.physics.bearings import Orders
from judder.physics.catalogue import HOW_TO_NAME, orders_of
from judder.physics.severity import zone_limits

MIN_RPM, MAX_RPM = 1, 30_000  # from a kiln to a spindle


@dataclass(frozen=True)
class Kinematics:
    """A bearing at a nominal speed, which together fix every fault frequency."""

    rpm: float
    bearing: Orders

    @property
    def hz(self) -> float:
        return self.rpm / 60


@dataclass(frozen=True)
class Machine:
    """Anything in it may be unknown."""

    rpm: float | None = None
    bearing: Orders | None = None
    zone_limits_mm_s: tuple[float, float, float] | None = None  # where zones A, B and C end

    @staticmethod
    @lru_cache(1024)
    def described(
        rpm: float | None, bearing: str, orders: tuple[float | None, ...], machine_class: str
    ) -> "Machine":
        """``orders`` are as in `Orders`, and win over the bearing's name."""
        given = {name: order for name, order in zip(Orders._fields, orders, strict=True) if order}
        found = orders_of(bearing, given) if bearing or given else None
        return Machine(rpm, found, zone_limits(machine_class) if machine_class else None)

    def kinematics(self) -> Kinematics:
        """Or else an error that says what to give."""
        if self.rpm is None:
            raise DataError(
                "There is no shaft speed. Pass --rpm, or add an rpm column to the manifest."
            )
        if not MIN_RPM <= self.rpm <= MAX_RPM:
            raise DataError(f"rpm must be from {MIN_RPM} to {MAX_RPM:,}, not {self.rpm:g}.")
        if not self.bearing:
            raise DataError(
                "No bearing is given. Pass --bearing, or add a bearing column to the manifest: "
                f"its designation, {HOW_TO_NAME}."
            )
        return Kinematics(self.rpm, self.bearing)
