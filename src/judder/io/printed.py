"""Rows that a program printed, with words and marks among their values, as a serial monitor saves.

``10:15:00.010 -> 519,521`` and ``ax:0.07 ay:0.09`` are such rows. What stands between the values
is the same in each, so it is learned from the file and taken out, which leaves delimited text.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from judder import units
from judder.io.cells import NO_SEPARATOR, ambiguous_comma, comma_is_decimal, kind, split
from judder.io.strings import is_number, name_and_unit

_STAMP = r"(?:\d+[-./]\d+[-./]\d+[ T_])?\d\d?:\d\d?:\d\d?(?:[.,:]\d+)?(?:Z| ?[AP]M)?"
_NUMBER = r"[-+−]?(?:\d+(?:{mark}\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_WORD = r"[^\W\d][\w^/-]*(?: \d+(?= ?[:=])(?!:\d+:\d))?"  # with its digits: a1, m/s^2, Sensor 2
_LABEL = re.compile(r'([^\W\d][^,;|:={}"]*?)["\']? ?[:=] ?["\']?$')
_UNIT = re.compile(r"""[^\s,;|"'}\])]+(?=$|[,;|"'}\])]| (?![:=]))""")
_AFTER_TIME = re.compile(r"\]? ?(->|=>|>|:)|\]")
_BLANK = re.compile(r"^[,;]+$", re.MULTILINE)
_SHOWN = 8  # last lines, which show what a row looks like

Between = tuple[str, ...]  # the text before each value, and after the last


@dataclass(frozen=True)
class Template:
    between: Between
    stamps: tuple[bool, ...]  # for each value: whether it is a time stamp
    decimal_comma: bool

    @cached_property
    def _row(self) -> re.Pattern[str]:
        # What a program prints for a failed reading is matched too, so that it is refused by name.
        number = rf"({_number(self.decimal_comma)}|(?i:-?nan|-?inf|ovf|none|null))"
        values = [f"({_STAMP})" if stamp else number for stamp in self.stamps]
        marks = [r"[ \t]*+".join(["", *map(re.escape, each.split()), ""]) for each in self.between]
        marks[1:-1] = [
            mark if text else r"[ \t]++"
            for mark, text in zip(marks[1:-1], self.between[1:-1], strict=True)
        ]
        row = "".join(mark + value for mark, value in zip(marks, [*values, ""], strict=True))
        return re.compile(f"^{row}$", re.MULTILINE)

    def fits(self, line: str) -> bool:
        return self._row.match(line) is not None

    def resembles(self, line: str) -> bool:
        """Whether another line may be a damaged row, as the first often is."""
        text = re.sub(_STAMP, "", line)
        values = sum(bool(each.lastgroup) for each in _tokens(self.decimal_comma).finditer(text))
        return 2 * values >= self.stamps.count(False) and not re.search(r"[^\W\d]{6}|Hz", text)

    def plain(self, text: str) -> str:
        """Its rows as bare values. Any other line stays as it is, to be refused by its number."""
        return _BLANK.sub("", self._row.sub(lambda row: NO_SEPARATOR.join(row.groups()), text))

    def names_and_units(self, above: Sequence[str]) -> list[tuple[str, str | None]]:
        """From the words round each value, or else from a header in the lines above the rows."""
        trailing = [_leading_unit(text) for text in self.between[1:]]
        before = map(str.removeprefix, self.between, ["", *trailing])
        labels = [found[1] if (found := _LABEL.search(text)) else "" for text in before][:-1]
        if not any(labels):
            labels = self._header(above) or labels
        return [
            (name, unit or after or None)
            for (name, unit), after in zip(map(name_and_unit, labels), trailing, strict=True)
        ]

    def _header(self, above: Sequence[str]) -> list[str]:
        line = next((each for each in reversed(above) if each.strip()), "")
        line = re.sub(rf"^\W*{_STAMP}[\]>:=\s|-]*", "", line).strip("# ")
        cells = [cell.strip() for cell in re.split(r"[,;|\t]", line)]
        if len(cells) == 1 and not self.between[-2]:
            cells = line.split()
        cells = [""] * (self.stamps[0] and len(cells) == len(self.stamps) - 1) + cells
        named = all(re.fullmatch(r"([^\W\d].*[\w\])]|[^\W\d])?", cell) for cell in cells)
        return cells if named and len(cells) == len(self.stamps) else []


def find_template(name: object, lines: Sequence[str]) -> Template | None:
    """None for ordinary delimited text."""
    body = [line for line in lines[-3 * _SHOWN :] if re.match(r"(?!#).*\d", line)][-_SHOWN:]
    if not any(re.search(r"[:=>\[(]", line) for line in body[-2:]):
        return None
    template = _usual(body, decimal_comma=False)
    if not template or not (style := _style(template)):
        return None
    fitting = [index for index, line in enumerate(lines) if template.fits(line)]
    if not fitting:
        return None
    first, rows = fitting[0], [re.sub(_STAMP, "", lines[index]) for index in fitting]
    header = next((line for line in reversed(lines[:first]) if line.strip()), "")
    if style == "labelled" and _has_text_column(header, [lines[index] for index in fitting]):
        return None
    if style == "timed" and any(re.search(r"\b\d+:\d", row) for row in rows[-1:]):
        return None  # 15:00.1 is what a spreadsheet leaves of a stamp, and not two values
    decimal = {",", ";"} <= set(template.between) or comma_is_decimal(rows)
    if decimal is None and style == "timed":
        decimal = False  # a microcontroller prints no decimal commas
    elif decimal is None:
        if style == "labelled" or not header:
            raise ambiguous_comma(name, lines[first], first + 1)
        decimal = "," not in header or re.search(r":\d\d,\d", lines[first]) is not None
    if not decimal:
        return template
    return _usual(body, decimal_comma=True) if style != "mixed" else None


def _has_text_column(header: str, rows: Sequence[str]) -> bool:
    """Whether these are delimited rows after all, in which a cell such as ``plc:502`` is text."""
    for separator in ",;\t|":
        columns = list(zip(*(split(row, separator) for row in rows), strict=False))
        if any(is_number(column[0]) for column in columns):
            worded = [column for column in columns if kind(column[0]) == "t"]
            constant = all(len(set(column)) == 1 for column in worded)
            return constant or len(split(header, separator)) == len(columns)
    return False


def _number(decimal_comma: bool) -> str:
    return _NUMBER.format(mark="[.,]" if decimal_comma else r"\.")


def _tokens(decimal_comma: bool) -> re.Pattern[str]:
    return re.compile(rf"(?P<stamp>{_STAMP})|(?P<number>{_number(decimal_comma)})|{_WORD}")


def _usual(body: Sequence[str], *, decimal_comma: bool) -> Template | None:
    """The template of most of these lines, if they have one."""
    templates: Counter[Template] = Counter()
    for line in body:
        values = [each for each in _tokens(decimal_comma).finditer(line) if each.lastgroup]
        edges = [0, *(edge for each in values for edge in each.span()), len(line)]
        texts = (line[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True))
        between = tuple(" ".join(text.split()) for text in texts)
        stamps = tuple(each.lastgroup == "stamp" for each in values)
        templates[Template(between, stamps, decimal_comma)] += 1
    [(template, count)] = templates.most_common(1)
    return template if count > max(len(body) / 2, 1) and not all(template.stamps) else None


def _style(template: Template) -> str | None:
    """What sets the rows apart from delimited text, if anything does."""
    opening, after_first, *rest = template.between
    inner = {after_first, *rest[:-1]}
    if any(_LABEL.search(text) for text in template.between[:-1]):
        return "labelled"
    dashed = template.stamps[0] and after_first == "-"
    bracketed = opening in ("(", "[") and rest and rest[-1] in (")", "]") and inner <= {",", ""}
    if bracketed or (rest and (dashed or _AFTER_TIME.match(after_first))):
        return "timed"
    # A stamp that is set off in one way, before values that are separated in another.
    if template.stamps[0] and after_first in ("", "|") and set(rest[:-1]) in ({","}, {";"}):
        return "mixed"
    return None


def _leading_unit(text: str) -> str:
    found = _UNIT.match(text)
    return found[0] if found and found[0] != "-" and units.is_unit(found[0]) else ""
