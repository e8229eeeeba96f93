"""HDF5, which includes MATLAB's v7.3. Links and data that lie in other files are not followed."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from judder.errors import DataError
from judder.io.limits import MAX_VARIABLES, check_depth
from judder.io.source import Source
from judder.io.variables import Annotated, MatlabObject, Tree, tree_source


def open_source(path: Path, joiner: str = "/") -> Source:
    @contextmanager
    def opened() -> Iterator[Tree]:
        with h5py.File(path, "r", locking=False) as file:
            yield _convert(path, file, 0, count())

    return tree_source(path, opened, joiner)


def _convert(path: Path, node: Any, depth: int, visits: Iterator[int]) -> Any:
    """A group as a dict, and MATLAB's text, cells and struct arrays as SciPy reads them from v7."""
    check_depth(path, depth)
    settings = {name: value for name, value in node.attrs.items() if np.size(value) == 1}
    if "MATLAB_object_decode" in settings:  # it holds a handle, which would pass for a signal
        return MatlabObject()
    if isinstance(node, h5py.Group):
        members = {
            name: node[name]
            for name in node
            if not name.startswith("#") and isinstance(node.get(name, getlink=True), h5py.HardLink)
        }
        tree = _children(path, members, depth, visits)
        if tree and all(_is_field_of_struct_array(member) for member in members.values()):
            return [dict(zip(tree, each, strict=True)) for each in zip(*tree.values(), strict=True)]
        return settings | tree
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual or not node.size:
        return {}
    if settings.get("MATLAB_empty"):
        return {}
    if node.size <= MAX_VARIABLES and settings.get("MATLAB_class") == b"char":
        return node[()].astype("<u2").tobytes().decode("utf-16-le", errors="replace")
    if node.size <= MAX_VARIABLES and h5py.check_ref_dtype(node.dtype):
        cells = {str(index): node.file[each] for index, each in enumerate(node[()].flat)}
        return list(_children(path, cells, depth, visits).values())
    if node.dtype.names == ("real", "imag"):
        return np.zeros(2, complex)  # stands for any complex array, which is left out by name
    if node.dtype.names:
        return settings | {name: _Field(node, name) for name in node.dtype.names}
    return Annotated(node, settings)


def _children(path: Path, members: Tree, depth: int, visits: Iterator[int]) -> dict[str, Any]:
    if any(next(visits) > MAX_VARIABLES for _ in members):
        raise DataError(f"{path} holds more than the limit of {MAX_VARIABLES:,} variables.")
    return {name: _convert(path, each, depth + 1, visits) for name, each in members.items()}


def _is_field_of_struct_array(node: Any) -> bool:
    is_references = isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype)
    return bool(is_references) and "MATLAB_class" not in node.attrs


class _Field:
    """One field of a compound dataset, read on demand."""

    def __init__(self, dataset: Any, name: str) -> None:
        self._view = dataset.fields(name)
        self.dtype, self.shape, self.size = dataset.dtype[name], dataset.shape, dataset.size

    def __getitem__(self, index: Any) -> Any:
        return self._view[index]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self._view[()], dtype)
