"""NumPy's .npy and .npz. Arrays of Python objects are pickles, and are never loaded."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from judder.errors import DataError
from judder.io.limits import check_zip
from judder.io.source import Source
from judder.io.variables import tree_source


def open_source(path: Path) -> Source:
    try:
        tree = _load(path)
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise DataError(
            f"{path} holds pickled Python objects, which are never loaded because they can run "
            "code. Save plain arrays of numbers."
        ) from error
    return tree_source(path, lambda: nullcontext(tree))


def _load(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".npy":
        array = np.lib.format.open_memmap(path, mode="r")
        return {name: array[name] for name in array.dtype.names or ()} or {"ch1": array}
    check_zip(path)
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)
