"""The one gate for stopped machines and bad sensors. Every answer of every model passes it."""

from judder import units
from judder.assessment import Halt
from judder.measurement import Measurement
from judder.model.card import Reading

_FEW = 8  # equal samples, which prove nothing about their sensor
_STILL_G = 0.005  # about the noise of a cheap accelerometer on a machine at rest

Closed = tuple[Halt | None, str]  # the status, if it is sure, and the reason


def at_rest(measurement: Measurement) -> bool:
    """Then there is nothing for a model to measure."""
    return measurement.metadata.rpm == 0


def screen(measurement: Measurement, reading: Reading) -> Closed | None:
    """Why no model should judge this, if none should: it would only be misled."""
    profile = measurement.profile
    if at_rest(measurement):
        return "stopped", "The machine is stopped: its rpm is 0."
    if profile.length > _FEW and not profile.trusted.any():
        return "sensor_fault", "Every channel is dead or heavily clipped. Check sensors and gain."
    if profile.trusted[0] and profile.std[0] < (measurement.metadata.stopped_below or 0):
        return "stopped", "The machine is stopped, going by stopped_below."
    if not reading.quiet_db:
        return None
    quiet = (
        f"The machine seems stopped: it is {reading.quiet_db:.0f} dB quieter than any in training. "
        "This may also be an air cut, or a sensor that has come off"
    )
    if reading.units_known:
        return "stopped", f"{quiet}."
    return None, f"{quiet}, or a unit that is not that of training."


def is_still(measurement: Measurement) -> bool:
    """Whether a signal that no model can make anything of is too faint for a running machine."""
    levels = zip(measurement.profile.std, measurement.signal.units, strict=True)
    return measurement.profile.length > _FEW and all(
        0 < level * (units.factor(unit, "g") or 0) < _STILL_G for level, unit in levels
    )
