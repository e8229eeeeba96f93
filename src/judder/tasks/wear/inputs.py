"""What a wear model is told besides the signal: cutting conditions, and usage."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from judder.cells import Cell
from judder.errors import DataError, listing
from judder.metadata import Metadata
from judder.quality import Floats
from judder.schema import Schema


class Input(Schema):
    """A column of the manifest. ``usage`` is a number that grows over a tool's life."""

    column: str
    kind: Literal["usage", "number", "text"]
    values: tuple[str, ...] = ()  # of a text
    span: tuple[float, float] = (0, 0)  # of a number, in training
    centre: tuple[float, ...] = (0,)
    scale: tuple[PositiveFloat, ...] = (1,)

    def read(self, metadata: Metadata, name: str) -> Floats:
        """As the model takes it. A text that training never saw is the average of those it saw."""
        if not (cell := metadata[self.column]):
            raise DataError(
                f"{name} has no {self.column}, which the model takes as an input. Fill in that "
                f"column of the manifest, or pass --set {self.column}=VALUE."
            )
        if self.kind == "text":
            found = np.array([cell == Cell.of(each) for each in self.values], float)
            own = found[1:] if len(found) == 2 else found  # one term tells two values apart
            return np.asarray((own - self.centre) / self.scale if found.any() else own)
        least = 0 if self.kind == "usage" else -1e15
        if cell.number is None or not least <= cell.number <= 1e15:
            wanted = "a number from 0 up" if self.kind == "usage" else "a number"
            raise DataError(
                f"{name}: {self.column} is {cell.text!r}, where the model takes {wanted}."
            )
        value = math.sqrt(cell.number) if self.kind == "usage" else cell.number
        return np.array([(value - self.centre[0]) / self.scale[0]])

    def strangeness(self, metadata: Metadata) -> str | None:
        """Why the model cannot vouch for this value, if it cannot."""
        cell, (low, high) = metadata[self.column], self.span
        if self.kind == "text" and cell not in map(Cell.of, self.values):
            return f"Training saw no {self.column} {cell.text!r}, only {listing(self.values)}."
        slack = max(high - low, 0.05 * abs(high))
        if self.kind == "number" and not low - slack <= (cell.number or 0) <= high + slack:
            return f"{self.column} is {cell.text}, far from the {low:g} to {high:g} of training."
        return None


def terms(
    inputs: Sequence[Input], metadata: Metadata, name: str, cuts: int
) -> tuple[Floats, Floats]:
    """The terms of the inputs, and those that a count of earlier cuts adds in place of usage.

    Conditions set how fast a tool wears, so each of them also multiplies each measure of usage.
    """
    read = [(each.kind == "usage", each.read(metadata, name)) for each in inputs]
    conditions = np.concatenate([[], *(values for is_usage, values in read if not is_usage)])
    usage = np.concatenate([[], *(values for is_usage, values in read if is_usage)])
    factors = np.append(1, conditions)
    counted = np.empty(0) if len(usage) else math.sqrt(cuts) * factors
    return np.append(conditions, np.outer(usage, factors)), counted
