"""Making a model of its parts, whatever its task. It needs no PyTorch."""

import datetime
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from judder import __version__
from judder.data.corpus import Part
from judder.model import Card, Model, archive
from judder.model.card import Provenance
from judder.model.graph import Graph
from judder.recording import Samples

_CHECK_WINDOWS = 4  # the fewest of which `agree` lets one differ


def package(card: Card, graph: bytes, check: Samples, weights: bytes | None = None) -> Model:
    """``check`` is a signal for `Card.probe`. Every load must repeat the graph's output for it."""
    running = Graph(graph)
    members = {
        archive.GRAPH: graph,
        archive.WEIGHTS: weights or b"",
        archive.CHECK: _npy(check),
        archive.EXPECTED: _npy(running(card.probe(check))),
    }
    return Model(card, members.__getitem__, running)


def noise_like(windows: Samples) -> Samples:
    """A check signal at the level of these windows: a model file must not carry their samples."""
    noise = np.random.default_rng(0).normal(size=(_CHECK_WINDOWS, *windows.shape[1:]))
    return np.array(noise * windows.std(axis=2).mean(axis=0)[:, None], np.float32)


def provenance(parts: Sequence[Part], seed: int, parent: Model | None = None) -> Provenance:
    items = list(dict.fromkeys(part.item for part in parts))
    assets = {item.entry.asset for item in items}
    fingerprints = {tuple(item.profile.fingerprint.round(4).tolist()) for item in items}
    if parent:
        assets |= set(parent.card.provenance.assets)
        fingerprints |= set(parent.card.provenance.fingerprints)
    return Provenance(
        judder=__version__,
        created=datetime.date.today().isoformat(),
        seed=seed,
        recordings=len(items),
        parent=f"{parent.card.preset} of {parent.card.provenance.created}" if parent else None,
        assets=sorted(assets),
        fingerprints=sorted(fingerprints),
    )


def _npy(array: Samples) -> bytes:
    data = io.BytesIO()
    np.save(data, array, allow_pickle=False)
    return data.getvalue()


def graph_of(text: str, constants: Mapping[str, ArrayLike], *nodes: Any) -> bytes:
    """A graph in ONNX's own notation, with these float32 constants. ``nodes`` follow its first."""
    from onnx import numpy_helper, parser

    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": 20, "ai.onnx.ml": 1]> {text}')
    for name, values in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array(values, np.float32), name))
    for node in nodes:
        model.graph.node.insert(1, node)
    return bytes(model.SerializeToString())
