"""What a study gives: findings, tables and charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judder.tasks.classify.card import Epoch


@dataclass(frozen=True)
class Estimate:
    """A figure of ours, with its interval and the paper's figure where there are those."""

    value: float
    low: float | None = None
    high: float | None = None
    reported: float | None = None
    form: str = ".1f"

    @property
    def text(self) -> str:
        return format(self.value, self.form)

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"{self.low:{self.form}} to {self.high:{self.form}}"

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


@dataclass(frozen=True)
class Section:
    name: str  # of its file
    title: str


@dataclass(frozen=True)
class Table(Section):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # each a name, then a `Estimate` or None for each column
    note: str = ""


@dataclass(frozen=True)
class Curves(Section):
    histories: Mapping[str, Sequence[Epoch]]


@dataclass(frozen=True)
class Confusions(Section):
    labels: Sequence[str]
    matrices: Mapping[str, Sequence[Sequence[int]]]


@dataclass(frozen=True)
class Bars(Section):
    axis: str
    panels: Mapping[str, Mapping[str, Mapping[str, Estimate | None]]]  # by panel, model and series


@dataclass(frozen=True)
class Radar(Section):
    spokes: Sequence[str]
    panels: Mapping[str, Mapping[str, Sequence[float]]]  # by panel and model


@dataclass(frozen=True)
class Study:
    title: str
    findings: Sequence[str]
    notes: Sequence[str]
    sections: Sequence[Section]
