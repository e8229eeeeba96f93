"""`judder.diagnose`: a bearing's condition, with no training data."""

from dataclasses import replace
from typing import cast

from judder import units
from judder.data import Data, Dataset
from judder.data.dataset import One, one_entry, with_metadata
from judder.errors import DataError, UsageError
from judder.metadata import Metadata
from judder.model.builtin import bearing_model
from judder.physics.bearings import Bearing, Orders
from judder.physics.severity import QUANTITIES
from judder.tasks.diagnose.diagnosis import Diagnosis

__all__ = ["Diagnosis", "diagnose", "diagnose_all"]

BearingLike = str | int | Bearing | Orders


def diagnose(recording: One, *, bearing: BearingLike | None = None, **known: object) -> Diagnosis:
    """Tell whether a bearing is ``healthy``, or has an ``inner``, ``outer`` or ``ball`` fault.

    Args:
        recording: A `Recording`, a file, a data set's entry or an array. A file is streamed.
        bearing: A designation such as ``"6205"``, a `judder.physics.Bearing`, or its `Orders`.
        known: Columns of a manifest, which win over an entry's own. It needs ``rpm``, to within
            6%. A ``unit`` such as ``"g"`` gives the velocity, and with a ``machine_class`` such as
            ``"medium-rigid"`` its ISO 20816-3 zone. An array needs its ``sample_rate``.

    >>> from judder.physics import BearingRig
    >>> recording = BearingRig("outer", seed=0).record(rpm=1480)
    >>> answer = diagnose(recording, rpm=1500, bearing="6205", time="2026-03-01T14:30")
    >>> answer.label, answer.status, answer.time
    ('outer', 'alert', '2026-03-01T14:30:00')
    """
    model = bearing_model()
    entry = one_entry(recording, _given(bearing, known), "judder.diagnosis.diagnose_all")
    return cast("Diagnosis", model.assess(entry.measure(model.card.channels)))


def diagnose_all(
    data: Data, *, bearing: BearingLike | None = None, **known: object
) -> list[Diagnosis | DataError]:
    """As `diagnose`, for each recording in the order given. One that fails gives its error."""
    given = _given(bearing, known)
    answers = bearing_model().predict_all(with_metadata(Dataset(data), given))
    return cast("list[Diagnosis | DataError]", answers)


def _given(bearing: BearingLike | None, known: dict[str, object]) -> Metadata:
    """What is wrong with it is said before any file is read."""
    orders = bearing.orders if isinstance(bearing, Bearing) else bearing
    named = orders._asdict() if isinstance(orders, Orders) else {"bearing": orders}
    given = bearing_model().given(known | named)
    if given.bearing and (given.bpfo or given.bpfi or given.bsf or given.ftf):
        raise UsageError("Give --bearing or the bearing's orders, not both.")
    for unit in given.unit:
        if units.quantity(unit) not in QUANTITIES:
            raise UsageError(
                f"unit must be one of vibration, such as g, m/s2 or mm/s; not {unit!r}."
            )
    try:
        if (machine := given.machine).rpm is not None:
            replace(machine, bearing=Bearing().orders).kinematics()
    except DataError as error:
        raise UsageError(str(error)) from None
    return given
