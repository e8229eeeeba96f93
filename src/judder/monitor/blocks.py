"""What a sender says: a block of samples, its number, and the settings of its stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from judder.errors import DataError, listing
from judder.recording import OVERLOAD, Samples, as_samples, default_names


@dataclass(frozen=True)
class Block:
    """See `Monitor.push`. Bytes are little-endian float32, with the channels interleaved."""

    samples: ArrayLike | bytes
    seq: int | None = None
    session: str | None = None
    last: bool = False
    settings: Mapping[str, object] = field(default_factory=dict)


def shaped(
    name: str, samples: ArrayLike | bytes, names: Sequence[str], inputs: Sequence[str]
) -> Samples:
    """A block's samples as finite ``(channels, time)``."""
    count = len(names or inputs)
    if isinstance(samples, bytes):
        if len(samples) % (4 * count):
            raise DataError(
                f"{name}: {len(samples)} bytes are not whole float32 samples of {count} channel(s)."
            )
        values = np.frombuffer(samples, "<f4").reshape(-1, count).T
    else:
        try:
            values = np.atleast_2d(samples)
        except ValueError:
            raise DataError(f"{name}: the block's channels differ in length.") from None
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise DataError(f"{name}: samples must be numbers, shaped (time,) or (channels, time).")
    if not values.size:
        return np.empty((count, 0), np.float32)
    if len(values) != count:
        whose = "the stream" if names else "the model"
        raise DataError(
            f"{name}: the block has {len(values)} channel(s), but {whose} has {count} "
            f"({listing(names or inputs)}). Send (channels, time), and name the rows in channels."
        )
    block = as_samples(values, name, names or default_names(count))
    if (peak := max(block.max(), -block.min())) > OVERLOAD:
        raise DataError(f"{name}: a sample reaches {peak:.3g}, which marks an overload.")
    return block
