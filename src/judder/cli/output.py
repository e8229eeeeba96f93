"""Printing. Results go to standard output; notes and errors go to standard error."""

import json
import logging
import re
import sys
from collections.abc import Sequence
from typing import TextIO

import typer

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print a line. Names come from files, so control characters are shown rather than obeyed."""
    stream = stream or sys.stdout
    if stream is sys.stderr:
        sys.stdout.flush()  # so that lines keep their order when both go to one pipe
    shown = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    print(shown.encode(encoding, "replace").decode(encoding), file=stream)


def note(text: str) -> None:
    say(f"note: {text}", sys.stderr)


def complain(text: str) -> None:
    say(f"error: {text}", sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> None:
    """Text columns first, on the left; numbers on the right. Nothing is wrapped or cut."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, *rows] if rows else []:
        cells = (
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        say("  ".join(cells).rstrip())


def finish(failed: object) -> None:
    """End with status 1 if any input failed."""
    if failed:
        raise typer.Exit(1)


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
