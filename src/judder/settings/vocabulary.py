"""What may be said of a recording. Each name is a manifest's column, a key of the plant file, a
setting of a stream, a keyword of `predict` and, with dashes, an option.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from judder.settings import setting

WEAR_UNITS = {"um": 1, "μm": 1, "mm": 1e3}


def _order(meaning: str) -> Any:
    return setting(float, "ORDER", f"{meaning}, in multiples of shaft speed.")


@dataclass(frozen=True)
class Vocabulary:
    sample_rate: float | None = setting(
        float,
        "HZ",
        "The sample rate. It wins over a file's own.",
        units={"hz": 1, "s/s": 1, "khz": 1e3, "k": 1e3, "ks/s": 1e3},
        positive=True,
    )
    channel: tuple[str, ...] = setting(list, "NAME", "A channel to use. Repeatable.", ())
    unit: tuple[str, ...] = setting(
        list, "UNIT", "Such as g, m/s2 or mm/s: one for all channels, or one for each.", ()
    )
    scale: float | None = setting(
        float, "FACTOR", "The samples times this are in that unit.", positive=True
    )
    asset: str = setting(str, "NAME", "The physical bearing or tool.", "")
    time: datetime | None = setting(
        datetime, "TIME", "When it was measured: ISO 8601, a spreadsheet's date or Unix seconds."
    )
    rpm: float | None = setting(
        float,
        "N",
        "The shaft's nominal speed, to within 6%. 0 means stopped.",
        units={"rpm": 1, "1/min": 1, "r/min": 1, "u/min": 1, "hz": 60},
    )
    bearing: str = setting(
        str,
        "NAME",
        "A designation such as 6205; balls x ball diameter / pitch diameter, with any contact "
        "angle after an @: 9x7.94/39.04; or its orders: bpfo=3.585,bpfi=5.415",
        "",
    )
    bpfo: float | None = _order("In place of the bearing: the outer race's rate")
    bpfi: float | None = _order("With bpfo: the inner race's rate")
    bsf: float | None = _order("Optional: a ball's spin, not twice it")
    ftf: float | None = _order("Optional: the cage's speed")
    machine_class: str = setting(
        str,
        "SIZE-SUPPORT",
        "For the ISO 20816-3 zone: medium (15 to 300 kW) or large, then rigid or flexible, as in "
        "medium-rigid.",
        "",
    )
    stopped_below: float | None = setting(
        float, "RMS", "The first channel's AC RMS under which the machine is stopped."
    )
