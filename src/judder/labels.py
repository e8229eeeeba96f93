"""Which of a user's classes are healthy. Training settles it, and the model's card keeps it."""

import re
from collections.abc import Sequence

from judder.errors import UsageError, listing

_DEFECT = r"(?:fault|damage|defect|wear|failure|crack)\w*"
_HEALTHY = re.compile(
    rf"\b((no|non|not|without) ?{_DEFECT}|{_DEFECT} ?free|healthy|undamaged|intact|faultless|unworn"
    r"|(normal|nominal|ok|okay|good|sound|baseline|initial|new|fresh|sharp|none|stage 1)"
    r"( ?(wear|bearing|tool|condition|state))?)\b"
)
# Only these may stand beside such a word. Any other may name a fault, as in "initial crack".
_NEUTRAL = re.compile(
    r"\b(\d+|[a-z]|hp|rpm|hz|kw|nm|lbs?|de|fe|nde|(no )?load|speed|run|test|data|operation|left"
    r"|right|low|high|drive|end|machine|motor|pump|fan|gear|gearbox|((ball|roller) )?bearings?"
    r"|balanced|tool|condition|state)\b"
)
_NEGATED = re.compile(r"(not|non|no) (healthy|normal|ok|good)")
_FAULT = re.compile(
    rf"{_DEFECT}|inner|outer|ball|roller|cage|race|bpf|balanc|align|loose|bent|broken|worn|severe"
    r"|spall|pitt|chip|leak|cavit|abnormal|anomal|unhealthy|\b(ir|or|bad|both|nok)\b"
)


def _words(label: str) -> str:
    """``Healthy0HP`` is ``healthy 0 hp``."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|%|[^\W\d_]+", label)).casefold()


def sounds_healthy(label: str) -> bool:
    """In doubt it says no, since calling a fault healthy is the worse error.

    >>> [sounds_healthy(each) for each in ("healthy_0hp", "no damage", "not ok", "initial crack")]
    [True, True, False, False]
    """
    rest, found = _HEALTHY.subn("", _words(label))
    return bool(found) and not _NEUTRAL.sub("", rest).strip()


def healthy_labels(labels: Sequence[str], given: Sequence[object] | None) -> tuple[str, ...]:
    """Those that a user names, in the data's spelling, or else those that sound healthy."""
    if given is None:
        return tuple(filter(sounds_healthy, labels))
    wanted = {str(each).strip().casefold() for each in given}
    if missing := wanted.difference(map(str.casefold, labels)):
        raise UsageError(
            f"--healthy names {listing(missing)}, but the classes are {listing(labels)}."
        )
    return tuple(label for label in labels if label.casefold() in wanted)


def question(labels: Sequence[str], healthy: Sequence[str]) -> str | None:
    """What to ask about classes that might be healthy, and that count as faults meanwhile."""
    others = {label: _words(label) for label in labels if label not in healthy}
    unclear = [
        label
        for label, words in others.items()
        if not _NEGATED.fullmatch(words)
        and (_HEALTHY.search(words) or not (healthy or _FAULT.search(words)))
    ]
    if not unclear:
        return None
    return (
        f"Is any of these healthy: {listing(unclear)}? They count as faults, and raise alarms, "
        "unless you train with --healthy LABEL for each that is."
    )
