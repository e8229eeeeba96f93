"""Parquet, streamed through Polars."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from judder.errors import listing
from judder.io.axes import declared_rate
from judder.io.clock import Times
from judder.io.limits import check_channels, check_size
from judder.io.source import Block, Source
from judder.io.strings import is_number, name_and_unit, to_number
from judder.io.table import Column, table_source
from judder.recording import block_length


def open_source(path: Path) -> Source:
    table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    schema = table.collect_schema()
    check_channels(path, len(schema) - 1)
    check_size(path, 4 * len(schema) * table.select(pl.len()).collect().item(), loaded_whole=False)
    values = {}
    for position, (name, kind) in enumerate(schema.items()):
        if kind.is_numeric():
            values[position] = pl.nth(position).cast(pl.Float64)
        elif kind in (pl.Datetime, pl.Duration, pl.Time):
            # Counted from the first stamp, since a float cannot hold nanoseconds since 1970.
            ticks = pl.nth(position).to_physical()
            origin = table.select(ticks).head(1).collect().to_series().first() or 0
            per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(kind, "time_unit", "ns")]
            values[position] = ((ticks - origin) / per_second).alias(name)
    names = schema.names()
    head = table.head(100).select(values.values()).collect()
    columns = [
        Column(
            position,
            *name_and_unit(names[position]),
            head[names[position]].to_numpy(),
            stamps=schema[names[position]].is_temporal(),
        )
        for position in values
    ]
    others = [name for position, name in enumerate(names) if position not in values]
    notes = [f"Left out {listing(others)}: not numbers."] if others else []
    stated = (
        declared_rate(key, to_number(text))
        for key, text in pl.read_parquet_metadata(path.resolve()).items()
        if is_number(text)
    )

    def rows(positions: Sequence[int], time: int | None) -> Iterator[tuple[Block, Times | None]]:
        wanted = [*positions] if time is None else [*positions, time]
        chosen = table.select(values[each].alias(str(n)) for n, each in enumerate(wanted))
        for frame in chosen.collect_batches(chunk_size=block_length(len(wanted))):
            block = np.stack([column.to_numpy() for column in frame])
            yield block[: len(positions)], None if time is None else block[-1]

    return table_source(path, columns, rows, notes, next(filter(None, stated), None))
