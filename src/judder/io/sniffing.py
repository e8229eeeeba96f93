"""Telling from a text file's first lines whether it is delimited, printed or JSON."""

import re
from collections.abc import Sequence

from judder.errors import DataError
from judder.io.cells import NO_SEPARATOR, split
from judder.io.delimited import delimited_layout
from judder.io.layout import HEAD_ROWS, Layout, column_of
from judder.io.printed import Template, find_template
from judder.io.settings import stated_rate


def sniff(name: object, lines: Sequence[str]) -> Layout:
    """Find the layout. The last lines show what a row of samples looks like."""
    template = find_template(name, lines)
    if _is_json(lines, template):
        raise not_json(name)
    return _printed(name, lines, template) if template else delimited_layout(name, lines)


def opens_json(line: str) -> bool:
    return re.match(r'\s*(\{\s*("|$)|\[\s*([\[{"]|$|[-\d][^\]]*,))', line) is not None


def not_json(name: object) -> DataError:
    return DataError(
        f"{name} is JSON, which has no one layout for samples, so Judder does not read it. "
        "Export it as CSV, with one row for each sample."
    )


def _is_json(lines: Sequence[str], template: Template | None) -> bool:
    """But for one flat record or list on each line, which is a printed row."""
    if not opens_json(next(filter(str.strip, lines), "")):
        return False
    if template:
        marks = "".join(template.between)
        return marks.endswith(",") or marks.count("[") + marks.count("{") != 1
    return next(filter(str.strip, reversed(lines))).rstrip().endswith(tuple(",[]{}"))


def _printed(name: object, lines: Sequence[str], template: Template) -> Layout:
    skip = next(index for index, line in enumerate(lines) if template.fits(line))
    rows = [split(template.plain(line), NO_SEPARATOR) for line in lines[skip : skip + HEAD_ROWS]]
    width = len(template.stamps)
    titles = zip(template.names_and_units(lines[:skip]), template.stamps, strict=True)
    rows = [row for row in rows if len(row) == width]
    columns = [column_of(rows, at, *title, stamps) for at, (title, stamps) in enumerate(titles)]
    notes = []
    if unlike := sum(map(template.resembles, lines[:skip])):
        notes.append(f"Left out {unlike} line(s) above line {skip + 1}, which are unlike the rest.")
    rate = stated_rate(lines[:skip], notes)
    return Layout(
        separator=NO_SEPARATOR,
        padded=False,
        quoted=False,
        decimal_comma=template.decimal_comma,
        skip=skip,
        width=width,
        fields=width,
        columns=columns,
        sample_rate=rate,
        notes=notes,
        rows=rows,
        template=template,
    )
