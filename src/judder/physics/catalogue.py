"""From what a user knows of a bearing (its designation, geometry or orders) to its fault orders."""

import math
import re

from judder.errors import DataError, listing
from judder.physics.bearings import Bearing, Orders

# docs/diagnosis.md gives the source of each. Makers differ inside, so a data sheet's figures win.
CATALOGUE = {
    "6203": Bearing(8, 6.746, 28.499),
    "6204": Bearing(8, 7.938, 33.5),
    "6205": Bearing(9, 7.94, 39.04),
    "6206": Bearing(9, 9.525, 46.0),
    "6207": Bearing(9, 11.112, 53.5),
    "6208": Bearing(9, 12.7, 60.0),
    "6309": Bearing(8, 17.462, 72.5),
    "6310": Bearing(8, 19.05, 80.0),
    "ER-16K": Bearing(9, 7.9375, 38.5),
    "UER204": Bearing(8, 7.92, 34.55),
    "ZA-2115": Bearing(16, 8.407, 71.501, 15.17),
}
MAX_BALLS = 60

_MAKER = "(?:SKF|FAG|NSK|NTN|KOYO|NACHI|TIMKEN|LDK|MB|REXNORD)?"
_NUMBER = r"(\d{1,5}(?:\.\d+)?)"
_GEOMETRY = re.compile(rf"(\d{{1,3}})[X×*]{_NUMBER}/{_NUMBER}(?:@{_NUMBER})?")
_ORDER = re.compile(r"(bpfo|bpfi|bsf|ftf)\s*[=:]\s*(\d+(?:[.,]\d+)?)[,;\s]*")
HOW_TO_NAME = (
    "its geometry as BALLSxBALL_DIAMETER/PITCH_DIAMETER[@CONTACT_ANGLE], such as 9x7.94/39.04, or "
    "its orders, as in bpfo=3.585,bpfi=5.415"
)


def find_bearing(text: str) -> Bearing:
    """A designation, whatever its maker, seals and clearance, or a geometry."""
    spelled = text.strip().upper()
    if match := _GEOMETRY.fullmatch(spelled.replace(" ", "").replace(",", ".")):
        balls, (ball, pitch, angle) = int(match[1]), map(float, match.groups("0")[1:])
        if not (ball > 0 and balls * ball < math.pi * pitch and angle < 90):
            raise DataError(
                f"The bearing {text!r} cannot be built: its balls must fit around the pitch "
                "circle, in one row, at a contact angle under 90 degrees."
            )
        return Bearing(balls, ball, pitch, angle)
    for name, bearing in CATALOGUE.items():
        if re.match(rf"{_MAKER}[ -]*{name.replace('-', '[ -]?')}(2[RZ]|(?!\d))", spelled):
            return bearing
    raise DataError(
        f"The bearing {text!r} is not in the catalogue, which has {listing(CATALOGUE)}. "
        f"Give {HOW_TO_NAME}."
    )


def orders_of(bearing: str, given: dict[str, float] | None = None) -> Orders:
    """The given orders, or else those of a designation, a geometry or ``bpfo=...,bpfi=...``."""
    text = bearing.strip().lower()
    if not given and not _ORDER.sub("", text):
        given = {name: float(value.replace(",", ".")) for name, value in _ORDER.findall(text)}
    return _checked(given or find_bearing(bearing).orders._asdict())


def _checked(given: dict[str, float]) -> Orders:
    """The two ball-pass orders imply the others, exactly so with no contact angle."""
    if not given.keys() >= {"bpfo", "bpfi"}:
        raise DataError(f"A bearing's orders need both bpfo and bpfi, not {listing(given)} alone.")
    bpfo, bpfi = given["bpfo"], given["bpfi"]
    if not (1 < bpfo < bpfi and bpfo + bpfi <= MAX_BALLS):
        raise DataError(
            f"A bearing cannot have bpfo {bpfo:g} and bpfi {bpfi:g}. They are multiples of shaft "
            f"speed, not Hz; bpfi is the greater, and they add up to the balls in a row, of which "
            f"there may be {MAX_BALLS}."
        )
    implied = Bearing(1, bpfi - bpfo, bpfi + bpfo)
    orders = Orders(bpfo, bpfi, given.get("bsf", implied.bsf), given.get("ftf", implied.ftf))
    if not (0.3 < orders.bsf / implied.bsf < 1.5 and orders.bsf < MAX_BALLS):
        raise DataError(
            f"bsf is {orders.bsf:g}, where bpfo and bpfi imply {implied.bsf:.3g}. It is the ball's "
            "spin in multiples of shaft speed; many tables list twice that."
        )
    if not 0.2 < orders.ftf < 0.8:
        raise DataError(f"ftf is {orders.ftf:g}, where bpfo and bpfi imply {implied.ftf:.3g}.")
    return orders
