"""MATLAB files, v4 to v7.3."""

import struct
import zlib
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.io.matlab import MatlabOpaque, mat_struct, matfile_version

from judder.io.limits import check_depth, check_size
from judder.io.source import Source
from judder.io.variables import MatlabObject, tree_source

_COMPRESSED = 15  # miCOMPRESSED, in the MAT-file format


def open_source(path: Path) -> Source:
    version, _ = matfile_version(path)
    if version == 2:
        from judder.io import hdf5

        source = hdf5.open_source(path, joiner=".")
    else:
        size = _decompressed_size(path) if version else path.stat().st_size
        check_size(path, size, loaded_whole=True)
        loaded = loadmat(path, squeeze_me=True, struct_as_record=False)
        tree = {name: _plain(path, value, 1) for name, value in loaded.items() if name[0] != "_"}
        source = tree_source(path, lambda: nullcontext(tree))
    # A struct named after its file would give each file's channels different names.
    prefix = f"{path.stem}."
    channels = [replace(each, name=each.name.removeprefix(prefix)) for each in source.channels]
    return replace(source, channels=channels)


def _plain(path: Path, value: Any, depth: int) -> Any:
    """Structs as dicts, and cells and struct arrays as lists."""
    check_depth(path, depth)
    if isinstance(value, MatlabOpaque):
        return MatlabObject()
    if isinstance(value, mat_struct):
        return {name: _plain(path, getattr(value, name), depth + 1) for name in value._fieldnames}
    if type(value) is np.ndarray and value.dtype == object:
        return [_plain(path, each, depth + 1) for each in value.flat]
    return value if type(value) in (np.ndarray, str, int, float) else {}


def _decompressed_size(path: Path) -> int:
    """Add up the sizes that the variables declare, inflating only the tag of each."""
    total = 0
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(128)[126:] == b"IM" else ">II")
        while len(header := file.read(tag.size)) == tag.size:
            kind, size = tag.unpack(header)
            end = file.tell() + size
            if kind == _COMPRESSED:
                _, size = tag.unpack(zlib.decompressobj().decompress(file.read(4096), tag.size))
            total += size
            file.seek(end)
    return total
