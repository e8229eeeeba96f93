"""Delimited text, streamed through Polars."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from judder.errors import DataError
from judder.io.cells import TIME_OF_DAY
from judder.io.clock import Times
from judder.io.layout import Layout, sniff
from judder.io.limits import MAX_LINE
from judder.io.source import Block, Source
from judder.io.strings import encoding_of
from judder.io.table import table_source
from judder.recording import block_length

_DAY_S = 86_400
_HEAD_LINES = (120, 2_000)  # the second is for a long preamble
_PIECE, _WHOLE = 8 << 20, 128 << 20

Types = dict[int, type[pl.DataType]]


def open_source(path: Path, name: object = None) -> Source:
    name = name or path
    encoding = encoding_of(path)
    lines: list[str] = []
    with path.open(encoding=encoding, errors="replace") as file:
        for most in _HEAD_LINES:
            for line in islice(iter(lambda: file.readline(MAX_LINE + 1), ""), most - len(lines)):
                if len(line) > MAX_LINE:
                    _too_long(name, len(lines) + 1)
                lines.append(line.rstrip("\n"))
            if sum(bool(re.match(r'[\s"]*[-+.,]?\d', line)) for line in lines[-60:]) >= 30:
                break
        old_mac = "\r" in (file.newlines if isinstance(file.newlines, tuple) else [file.newlines])
    layout = sniff(name, lines)
    plain = encoding == "utf_8_sig" and not old_mac and not layout.padded
    table = _Table(path, str(name), layout, encoding, plain)
    return table_source(name, layout.columns, table.rows, layout.notes, layout.sample_rate)


def _too_long(name: object, line: int | None) -> None:
    raise DataError(
        f"{name}: {f'line {line}' if line else 'a line'} is longer than the limit of "
        f"{MAX_LINE:,} characters. Save one row for each sample and one column for each channel."
    )


@dataclass(frozen=True)
class _Piece:
    """Whole lines in UTF-8."""

    source: Path | bytes
    skip: int  # of its own first lines
    before: int  # lines of the file before it

    def ends_whole(self) -> bool:
        if isinstance(self.source, bytes):
            return self.source.endswith(b"\n")
        with self.source.open("rb") as file:
            file.seek(-1, 2)
            return file.read() == b"\n"


@dataclass(frozen=True)
class _Table:
    path: Path
    name: str
    layout: Layout
    encoding: str
    plain: bool  # Polars can take the file as it is

    def rows(
        self, positions: Sequence[int], time: int | None
    ) -> Iterator[tuple[Block, Times | None]]:
        stamps = any(each.stamps and each.position == time for each in self.layout.columns)
        types: Types = dict.fromkeys(positions, pl.Float32)
        if time is not None:
            types[time] = pl.String if stamps else pl.Float64
        last = None
        for frame in self._frames(types):
            block = np.empty((len(positions), len(frame)), np.float32)
            for row, position in zip(block, positions, strict=True):
                row[:] = frame[str(position)].to_numpy()
            times = None if time is None else frame[str(time)].to_numpy()
            if stamps and times is not None and len(times):
                # Only the time of day is read, so the order of day and month cannot matter.
                lead = [times[0] if last is None else last]
                times = np.unwrap(np.concatenate([lead, times]), period=_DAY_S)[1:]
                last = times[-1]
            yield block, times

    def _frames(self, types: Types) -> Iterator[pl.DataFrame]:
        """Polars reads far ahead, so it is given a large file in pieces."""
        skip = self.layout.skip
        if self.plain and self.path.stat().st_size <= _WHOLE:
            self._check_lines()
            yield from self._quick_frames(_Piece(self.path.resolve(), skip, 0), types)
            return
        recoded = {"encoding": self.encoding, "errors": "replace"}
        options: dict[str, Any] = {"mode": "rb"} if self.plain else recoded
        with self.path.open(**options) as file:
            before = len(list(islice(file, skip)))
            while text := file.read(_PIECE):
                rest = file.readline(MAX_LINE + 1)
                if len(rest) > MAX_LINE:
                    _too_long(self.name, None)
                data = text + rest if self.plain else (text + rest).encode()
                piece = _Piece(_squeeze(data) if self.layout.padded else data, 0, before)
                yield from self._quick_frames(piece, types)
                before += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def _check_lines(self) -> None:
        """Probe for a line end now and then, so that no huge line is ever buffered."""
        with self.path.open("rb") as file:
            for offset in range(_PIECE, self.path.stat().st_size, _PIECE):
                file.seek(offset)
                if len(file.readline(MAX_LINE + 1)) > MAX_LINE:
                    _too_long(self.name, None)

    def _quick_frames(self, piece: _Piece, types: Types) -> Iterator[pl.DataFrame]:
        """Parse straight to numbers. From the first block that is not clean, go cell by cell."""
        numbers = {each.position: pl.Float32 for each in self.layout.columns if not each.stamps}
        schema = dict.fromkeys(range(self.layout.fields), pl.String) | numbers | types
        spare = [str(position) for position in range(self.layout.width, self.layout.fields)]
        checked = [str(position) for position in numbers | types]
        stamps = [
            _iso_seconds(pl.col(str(key))) for key, kind in types.items() if kind is pl.String
        ]
        done = 0
        try:
            for frame in self._scan(piece, schema, stamps):
                if any(frame[key].null_count() < len(frame) for key in spare):
                    break
                if not all(
                    math.isfinite(frame[key].sum()) and not frame[key].null_count()
                    for key in checked
                ):
                    break
                yield frame
                done += len(frame)
            else:
                return
        except pl.exceptions.PolarsError:
            pass
        yield from self._careful_frames(replace(piece, skip=piece.skip + done), types)

    def _careful_frames(self, piece: _Piece, types: Types) -> Iterator[pl.DataFrame]:
        """Read cells as text, skip blank rows, and name the line of anything else that is wrong."""
        layout = self.layout
        schema = dict.fromkeys(range(layout.fields + 1), pl.String)
        tidy = pl.all().str.strip_chars(' \t\r\xa0\x1a"').replace("", None)
        cut_short, done = None, piece.before + piece.skip
        for frame in self._scan(piece, schema, [tidy], ragged=True):
            lines = done + 1 + np.arange(len(frame))
            done += len(frame)
            comment = pl.col("0").str.contains(r"^#(\s|$)").fill_null(False)
            keep = frame.select(pl.any_horizontal(pl.all().is_not_null()) & ~comment).to_series()
            if len(layout.columns) == 1 and keep.any() and not keep[: keep.arg_true()[-1]].all():
                self._note("Blank lines amid the samples were skipped.")
            cells, lines = frame.filter(keep), lines[keep.to_numpy()]
            if not len(cells):
                continue
            values = cells.select(
                self._parse(pl.col(str(key)), kind) for key, kind in types.items()
            )
            problems = {key: ~np.isfinite(values[key].to_numpy()) for key in values.columns}
            # A row with a cell too few or too many would shift its neighbours.
            final = str(layout.columns[-1].position)
            problems.setdefault(final, cells[final].is_null().to_numpy())
            for key in cells.columns[layout.width :]:
                problems[key] = cells[key].is_not_null().to_numpy()
            bad = np.flatnonzero(np.any(list(problems.values()), axis=0))
            if cut_short:
                raise cut_short
            if len(bad):
                row = int(bad[0])
                key = next(key for key, found in problems.items() if found[row])
                error = self._bad_cell(int(lines[row]), int(key), cells[row, key])
                if row < len(cells) - 1 or cells[row, final] is not None or piece.ends_whole():
                    raise error
                cut_short, values = error, values[:-1]
            yield values
        if cut_short:
            self._note("The last line is cut short, so it is left out.")

    def _scan(
        self,
        piece: _Piece,
        schema: Mapping[int, type[pl.DataType]],
        columns: list[pl.Expr],
        ragged: bool = False,
    ) -> Iterator[pl.DataFrame]:
        table = pl.scan_csv(
            piece.source,
            has_header=False,
            separator=self.layout.separator,
            decimal_comma=self.layout.decimal_comma and not ragged,
            skip_lines=piece.skip,
            schema={str(position): kind for position, kind in schema.items()},
            encoding="utf8-lossy" if ragged else "utf8",
            truncate_ragged_lines=ragged,
            missing_columns="insert" if ragged else "raise",
            # Quotes matter only where they protect separators; a stray one must not join lines.
            quote_char='"' if self.layout.quoted else None,
            raise_if_empty=False,
            glob=False,
        )
        rows = min(block_length(len(schema)), 1 << 17)
        yield from table.with_columns(columns).collect_batches(chunk_size=rows)

    def _parse(self, cells: pl.Expr, kind: type[pl.DataType]) -> pl.Expr:
        if kind is pl.String:
            return _seconds(cells)
        if not self.layout.decimal_comma:  # then 3,943 is not to be taken for a fraction
            cells = pl.when(~cells.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")).then(cells)
        return _number(cells, kind)

    def _bad_cell(self, line: int, position: int, cell: str | None) -> DataError:
        names = {each.position: each.name for each in self.layout.columns}
        column = f"column {names.get(position) or position + 1}"
        if position >= self.layout.width:
            found = f"it has a value in column {position + 1}, where the first rows have none"
        elif cell is None:
            found = f"{column} is empty"
        else:
            found = f"{column} holds {cell[:40]!r}, which is not a finite number"
        return DataError(f"{self.name}, line {line}: {found}. Correct or delete that line.")

    def _note(self, note: str) -> None:
        if note not in self.layout.notes:
            self.layout.notes.append(note)


def _seconds(stamps: pl.Expr) -> pl.Expr:
    """Time stamps as seconds since midnight."""
    parts = stamps.str.extract_groups(TIME_OF_DAY).struct
    hours, minutes, seconds = (
        _number(parts[index].str.replace(":", "."), pl.Float64) for index in range(3)
    )
    midnight = pl.when(stamps.str.contains(r"^\d{4}-\d\d-\d\d$")).then(0.0)  # as Excel gives it
    total = (hours * 3600 + minutes * 60 + seconds).fill_null(midnight)
    return total.alias(stamps.meta.output_name())


def _iso_seconds(stamps: pl.Expr) -> pl.Expr:
    """`_seconds` without its pattern, which is slow. It gives null for all but ISO's form."""
    time = stamps.str.slice(stamps.str.find(":", literal=True).cast(pl.Int64) - 2)
    parts = time.str.slice(0, 2), time.str.slice(3, 2), time.str.slice(6).str.strip_suffix("Z")
    hours, minutes, seconds = (part.cast(pl.Float64, strict=False) for part in parts)
    return hours * 3600 + minutes * 60 + seconds


def _number(cells: pl.Expr, kind: type[pl.DataType]) -> pl.Expr:
    return cells.str.replace_many([",", "−"], [".", "-"]).cast(kind, strict=False)


def _squeeze(chunk: bytes) -> bytes:
    """Drop each space that starts a line or follows another."""
    data = np.frombuffer(b"\n" + chunk, np.uint8)
    padding = (data[1:] == ord(" ")) & (data[:-1] <= ord(" "))
    return bytes(data[1:][~padding])
