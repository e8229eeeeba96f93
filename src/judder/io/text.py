"""Text, streamed through Polars."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from judder.errors import DataError
from judder.io.clock import Times
from judder.io.layout import Layout
from judder.io.limits import MAX_LINE
from judder.io.sniffing import not_json, opens_json, sniff
from judder.io.source import Block, Source
from judder.io.stamps import Calendar, fraction_digits, iso_time_of_day, time_of_day
from judder.io.strings import encoding_of
from judder.io.table import table_source
from judder.recording import block_length

_DATES = "dates"  # in a frame: the text that goes with a column of stamps
_HEAD_LINES = (120, 2_000)  # the second is for a long preamble
_STARTS_WITH_NUMBER = re.compile(r'[\s"]*[-+.,]?\d')
_SMALL, _PIECE, _WHOLE = 2 << 20, 8 << 20, 128 << 20

Types = dict[int, type[pl.DataType]]


def open_source(path: Path, name: object = None) -> Source:
    name = name or path
    encoding = encoding_of(path)
    lines: list[str] = []
    with path.open(encoding=encoding, errors="replace") as file:
        for most in _HEAD_LINES:
            for line in islice(iter(partial(file.readline, MAX_LINE + 1), ""), most - len(lines)):
                if len(line) > MAX_LINE:
                    if opens_json((lines or [line])[0]):
                        raise not_json(name)
                    _too_long(name, len(lines) + 1)
                lines.append(line.rstrip("\n"))
            if len(list(filter(_STARTS_WITH_NUMBER.match, lines[-60:]))) >= 30:
                break
        old_mac = "\r" in (file.newlines if isinstance(file.newlines, tuple) else [file.newlines])
    layout = sniff(name, lines)
    plain = encoding == "utf_8_sig" and not old_mac and not (layout.padded or layout.template)
    table = _TextTable(path, str(name), layout, encoding, plain, path.stat().st_size)
    return table_source(name, layout.columns, table.rows, layout.notes, layout.sample_rate)


def _too_long(name: object, line: int | None) -> None:
    raise DataError(
        f"{name}: {f'line {line}' if line else 'a line'} is longer than the limit of "
        f"{MAX_LINE:,} characters. Save one row for each sample and one column for each channel."
    )


@dataclass(frozen=True)
class _Chunk:
    """Whole lines in UTF-8."""

    source: Path | bytes
    skip: int  # of its own first lines
    before: int  # lines of the file before it


@dataclass(frozen=True)
class _TextTable:
    path: Path
    name: str
    layout: Layout
    encoding: str
    plain: bool  # Polars can take the file as it is
    size: int
    kept: dict[int | None, list[pl.DataFrame]] = field(default_factory=dict)  # by time column

    def rows(
        self, positions: Sequence[int], time: int | None
    ) -> Iterator[tuple[Block, Times | None]]:
        stamps = any(each.stamps and each.position == time for each in self.layout.columns)
        types: Types = dict.fromkeys(positions, pl.Float32)
        if time is not None:
            types[time] = pl.String if stamps else pl.Float64
        calendar = Calendar()
        for frame in self._frames(types, time):
            block = np.empty((len(positions), len(frame)), np.float32)
            for row, position in zip(block, positions, strict=True):
                chunks = frame[str(position)].get_chunks()  # joining them first is another copy
                np.concatenate([chunk.to_numpy() for chunk in chunks], out=row)
            times = None if time is None else frame[str(time)].to_numpy()
            if stamps and times is not None and len(times):
                times = calendar.seconds(times, frame[_DATES])
            yield block, times

    def _frames(self, types: Types, time: int | None) -> Iterable[pl.DataFrame]:
        """A small file that was parsed for its times is not parsed again for its samples."""
        kept, wanted = self.kept.get(time), set(map(str, types))
        if kept and all(wanted.issubset(frame.columns) for frame in kept):
            return kept
        # Times alone are asked for as a first look, which stops early.
        pieces = self._pieces(_PIECE if types.keys() == {time} else _WHOLE)
        frames = (frame for piece in pieces for frame in self._quick_frames(piece, types))
        if time is not None and self.size <= _SMALL:
            self.kept[time] = list(frames)
            return self.kept[time]
        return frames

    def _pieces(self, largest_whole: int) -> Iterator[_Chunk]:
        """Polars reads far ahead, so it is given a large file in pieces."""
        layout, skip = self.layout, self.layout.skip
        if layout.replacing:
            first = io.StringIO()
            csv.writer(first, delimiter=layout.separator).writerows(layout.replacing)
            yield _Chunk(first.getvalue().encode(), 0, skip)
            skip += len(layout.replacing)
        if self.plain and self.size <= largest_whole and not self._is_cut(self._last_line()):
            yield _Chunk(self.path.resolve(), skip, 0)
            return
        recoded = {"encoding": self.encoding, "errors": "replace"}
        options: dict[str, Any] = {"mode": "rb"} if self.plain else recoded
        with self.path.open(**options) as file:
            before = len(list(islice(file, skip)))
            while text := file.read(_PIECE):
                rest = file.readline(MAX_LINE + 1)
                if len(rest) > MAX_LINE:
                    _too_long(self.name, None)
                data: bytes = text + rest if self.plain else self._recoded(text + rest)
                if self._is_cut(last := data[data.rfind(b"\n") + 1 :]):
                    self._note("The last line is cut short, so it is left out.")
                    data = data.removesuffix(last)
                yield _Chunk(_squeeze(data) if layout.padded else data, 0, before)
                before += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))

    def _recoded(self, text: str) -> bytes:
        return (self.layout.template.plain(text) if self.layout.template else text).encode()

    def _is_cut(self, last_line: bytes) -> bool:
        return bool(last_line) and self.layout.is_cut(last_line.decode(errors="replace"))

    def _times(self, types: Types, *, quick: bool) -> list[pl.Expr]:
        """If stamps are wanted: their times of day, and their dates."""
        for position in (key for key, kind in types.items() if kind is pl.String):
            stamps, dates = pl.col(str(position)), pl.col(str(self.layout.dates_of(position)))
            first = [row[position] for row in self.layout.rows]
            if (digits := fraction_digits(first)) or not quick:
                return [time_of_day(stamps, digits), dates.alias(_DATES)]
            return [iso_time_of_day(stamps, comma="," in first[-1]), dates.alias(_DATES)]
        return []

    def _last_line(self) -> bytes:
        """What follows the last line end. It probes for others, so no huge line is buffered."""
        with self.path.open("rb") as file:
            for offset in range(_PIECE, self.size, _PIECE):
                file.seek(offset)
                if len(file.readline(MAX_LINE + 1)) > MAX_LINE:
                    _too_long(self.name, None)
            file.seek(self.size - 1)
            if file.read() == b"\n":
                return b""
            file.seek(max(self.size - MAX_LINE, 0))
            tail = file.read()
        return tail[tail.rfind(b"\n") + 1 :]

    def _quick_frames(self, piece: _Chunk, types: Types) -> Iterator[pl.DataFrame]:
        """Parse straight to numbers. From the first block that is not clean, go cell by cell."""
        numbers = {each.position: pl.Float32 for each in self.layout.columns if not each.stamps}
        schema = dict.fromkeys(range(self.layout.fields), pl.String) | numbers | types
        spare = [str(position) for position in range(self.layout.width, self.layout.fields)]
        checked = [str(position) for position in numbers | types]
        done = 0
        try:
            for frame in self._scan(piece, schema, self._times(types, quick=True)):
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

    def _careful_frames(self, piece: _Chunk, types: Types) -> Iterator[pl.DataFrame]:
        """Read cells as text, skip blank rows, and name the line of anything else that is wrong."""
        layout = self.layout
        schema = dict.fromkeys(range(layout.fields + 1), pl.String)
        tidy = pl.all().str.strip_chars(' \t\r\xa0\x1a"').replace("", None)
        parsed = [self._parse(key, kind) for key, kind in types.items() if kind is not pl.String]
        done = piece.before + piece.skip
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
            values = cells.select(*parsed, *self._times(types, quick=False))
            problems = {key: ~np.isfinite(values[key].to_numpy()) for key in map(str, types)}
            # A row with a cell too few or too many would shift its neighbours.
            final = str(layout.columns[-1].position)
            problems.setdefault(final, cells[final].is_null().to_numpy())
            for key in cells.columns[layout.width :]:
                problems[key] = cells[key].is_not_null().to_numpy()
            bad = np.flatnonzero(np.any(list(problems.values()), axis=0))
            if len(bad):
                row = int(bad[0])
                key = next(key for key, found in problems.items() if found[row])
                raise self._bad_cell(int(lines[row]), int(key), cells[row, key])
            yield values

    def _scan(
        self,
        piece: _Chunk,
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
        table = table.with_columns(columns) if columns else table
        if self.size <= _SMALL:  # starting a stream would take as long as parsing it
            return table.collect().iter_slices(rows)
        return table.collect_batches(chunk_size=rows)

    def _parse(self, position: int, kind: type[pl.DataType]) -> pl.Expr:
        cells = pl.col(str(position))
        if not self.layout.decimal_comma:  # then 3,943 is not to be taken for a fraction
            cells = pl.when(~cells.str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$")).then(cells)
        return cells.str.replace_many([",", "−"], [".", "-"]).cast(kind, strict=False)

    def _bad_cell(self, line: int, position: int, cell: str | None) -> DataError:
        names = {each.position: each.name for each in self.layout.columns}
        column = f"column {names.get(position) or position + 1}"
        if position >= self.layout.width:
            found = f"it has a value in column {position + 1}, where the first rows have none"
        elif self.layout.template and (cell is None or position == 0):
            found = "it is unlike the other rows"
        elif cell is None:
            found = f"{column} is empty"
        else:
            found = f"{column} holds {cell[:40]!r}, which is not a finite number"
        return DataError(f"{self.name}, line {line}: {found}. Correct or delete that line.")

    def _note(self, note: str) -> None:
        if note not in self.layout.notes:
            self.layout.notes.append(note)


def _squeeze(chunk: bytes) -> bytes:
    """Drop each space that starts a line or follows another."""
    data = np.frombuffer(b"\n" + chunk, np.uint8)
    padding = (data[1:] == ord(" ")) & (data[:-1] <= ord(" "))
    return bytes(data[1:][~padding])
