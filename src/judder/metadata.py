"""All that is known of a recording besides its samples. It is parsed here, once."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any, Self

from judder.cells import BLANK, Cell, column_name, read_cell
from judder.errors import DataError, UsageError
from judder.physics.bearings import Orders
from judder.physics.machine import Machine
from judder.settings import declared, nearest, setting
from judder.settings.vocabulary import WEAR_UNITS, Vocabulary
from judder.times import read_times

log = logging.getLogger(__name__)

FLUTE = re.compile(r"flute_?\d+")
BEARING_COLUMNS = frozenset(["bearing", *Orders._fields])


@dataclass(frozen=True)
class Metadata(Vocabulary):
    """The vocabulary's values as typed fields, and every column, the user's own too, as a `Cell`.

    >>> row = Metadata.given({"Sample Rate": "12 kHz", "feed": "0,25"})
    >>> row.sample_rate, row["feed"].number
    (12000.0, 0.25)
    """

    label: str = setting(str, "", "The class.", "")
    wear_um: float | None = setting(float, "", "Measured flank wear.", units=WEAR_UNITS)
    columns: Mapping[str, Cell] = field(default_factory=dict, repr=False)

    @classmethod
    @cache
    def terms(cls) -> dict[str, Mapping[str, Any]]:
        """What `setting` declared, for each name that has a meaning of its own."""
        return {name: each.metadata for name, each in declared(cls).items()}

    @classmethod
    def of(cls, columns: Mapping[str, Cell]) -> Self:
        typed = {name: columns[name].value for name in cls.terms().keys() & columns.keys()}
        return cls(**{k: v for k, v in typed.items() if v is not None}, columns=columns)

    @classmethod
    def given(
        cls, values: Mapping[str, object], inputs: Collection[str] = (), where: str = ""
    ) -> Self:
        """From options, keywords or a stream's settings, of which None is not given.

        A name is refused if it misspells one of the vocabulary, or one of a model's ``inputs``.
        """
        columns, known = {}, (*cls.terms(), "order", *inputs)
        try:
            for name, value in values.items():
                if value is None:
                    continue
                if isinstance(value, float) and value != value:
                    raise ValueError(f"{name} is NaN, and {name} must be a number")
                column = name if name in known else column_name(name)
                if meant := _nearest(column, known):
                    raise ValueError(
                        f"There is no setting {name!r}. Write {meant} if you meant that"
                    )
                columns[column] = _read(cls, column, value)
        except ValueError as error:
            raise (DataError(f"{where}: {error}.") if where else UsageError(f"{error}.")) from None
        return cls.of(columns)

    def __getitem__(self, column: str) -> Cell:
        return self.columns.get(column, BLANK)

    def __or__(self, other: "Metadata") -> Self:
        """With the other's values in place of these. Each way to name a bearing replaces all."""
        named = any(other[column] for column in BEARING_COLUMNS.intersection(other.columns))
        kept = {k: v for k, v in self.columns.items() if not (named and k in BEARING_COLUMNS)}
        return self.of({**kept, **other.columns}) if other.columns else self

    def filled(self) -> Self:
        """Without its empty cells, so that it takes nothing back from what it is laid over."""
        return self.of({column: cell for column, cell in self.columns.items() if cell})

    @property
    def texts(self) -> dict[str, str]:
        """For exports. `given` reads them back."""
        return {column: cell.text for column, cell in self.columns.items() if cell}

    @cached_property
    def machine(self) -> Machine:
        """A bearing that cannot be looked up fails only the models that ask for it here."""
        orders = self.bpfo, self.bpfi, self.bsf, self.ftf
        return Machine.described(self.rpm, self.bearing, orders, self.machine_class)

    def measured_wear_um(self, rule: str = "mean") -> float | None:
        """From the columns ``flute_1``, ``flute_2``, ... if it has them, or else ``wear_um``."""
        flutes = [
            cell.value for name, cell in self.columns.items() if cell and FLUTE.fullmatch(name)
        ]
        if not flutes:
            return self.wear_um
        return float(max(flutes) if rule == "worst" else sum(flutes) / len(flutes))


def read_rows(
    name: str, rows: Sequence[tuple[str, Mapping[str, object]]], header_units: Mapping[str, str]
) -> list[Metadata]:
    """A table, of which each row comes with what to call it. Its times are read all together."""
    table: list[dict[str, Cell]] = [{} for _ in rows]
    columns = list(rows[0][1]) if rows else []
    for column in columns:
        unit, cells = header_units.get(column, ""), []
        try:
            for _, row in rows:
                cells.append(_read(Metadata, "" if column == "time" else column, row[column], unit))
            cells = _with_times(cells) if column == "time" else cells
        except ValueError as error:
            # A manifest may mean something else by these two. But a mistyped scale is an error.
            texts = " ".join(str(row[column]) for _, row in rows)
            if column != "time" and (column != "scale" or re.search(r"\d", texts)):
                raise DataError(f"{rows[len(cells)][0]}: {error}.") from None
            cells = [Cell.of(row[column]) for _, row in rows]
            if any(cell and cell.number is None for cell in cells):
                log.warning(f"{name}: {column} is taken as a plain column, since {error}.")
        for own, cell in zip(table, cells, strict=True):
            own[column] = cell
        if (meant := nearest(column, Metadata.terms())) and meant not in columns:
            log.warning(f"{name} has a column {column}. If that means {meant}, head it so.")
    return list(map(Metadata.of, table))


def _with_times(cells: Sequence[Cell]) -> list[Cell]:
    dated = [bool(re.search(r"\d", cell.text)) for cell in cells]  # unlike n/a or a dash
    times = iter(read_times([cell.text for cell, own in zip(cells, dated, strict=True) if own]))
    return [
        Cell(c.text, c.key, next(times)) if own else c for c, own in zip(cells, dated, strict=True)
    ]


def _read(kind: Any, column: str, value: object, header_unit: str = "") -> Cell:
    read = _read_cached if isinstance(value, str | int | float) else _read_cached.__wrapped__
    return read(kind, column, value, header_unit)


@lru_cache(8192, typed=True)  # rows repeat their values, and senders repeat their settings
def _read_cached(kind: Any, column: str, value: object, header_unit: str) -> Cell:
    term = kind.terms().get("wear_um" if FLUTE.fullmatch(column) else column, {})
    return read_cell(column, value, term, header_unit)


_nearest = lru_cache(1024)(nearest)
