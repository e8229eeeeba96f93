"""From a torch network to an ONNX graph."""

import logging
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import torch
from torch import nn

from judder.errors import ModelError
from judder.model import Model
from judder.model.graph import Logits, agree
from judder.recording import Samples

# Exporting takes seconds, and every fold has the same architecture. So its graph is kept, without
# the weights, and each network's own are put into a copy.
_GRAPHS: dict[Hashable, bytes] = {}


def to_onnx(net: nn.Module, example: Samples, architecture: Hashable = None) -> bytes:
    """A network of one input and one output, for batches of any size.

    Networks that share an ``architecture`` must differ only in their parameters and buffers.
    """
    weights = dict(net.named_parameters(remove_duplicate=False))
    tensors = weights | dict(net.named_buffers(remove_duplicate=False))
    key = architecture, example.shape[1:], tuple(each.shape for each in tensors.values())
    if architecture is None or key not in _GRAPHS:
        _GRAPHS[key] = _weightless(net, example, set(tensors))
    model = onnx.load_from_string(_GRAPHS[key])
    for each in model.graph.initializer:
        if each.name in tensors:
            each.raw_data = tensors[each.name].detach().contiguous().numpy().tobytes()
    return bytes(model.SerializeToString())


def _weightless(net: nn.Module, example: Samples, names: set[str]) -> bytes:
    with torch.no_grad(), _quietly():
        program = torch.onnx.export(
            net,
            (torch.from_numpy(example[[0, 0]]),),  # a batch of one would be taken as fixed
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=20,
            optimize=False,  # which would fold weights together. ONNX Runtime does that as it loads
            verbose=False,
        )
    assert program
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")  # stack traces, with the paths of this machine
    for each in graph.initializer:
        if each.name in names:
            each.ClearField("raw_data")
    return bytes(model.SerializeToString())


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's remarks are about its own workings. `verify` would catch a wrong graph."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def verify(model: Model, net: nn.Module, inputs: Samples) -> Model:
    """The model, once ONNX Runtime is seen to agree with torch on these inputs."""
    if not agree(model.graph(inputs), logits(net, inputs)):
        raise ModelError("The ONNX export does not give torch's answers, so it is not kept.")
    return model


def logits(net: nn.Module, images: Samples) -> Logits:
    device = next(net.parameters()).device
    with torch.no_grad():
        batches = torch.split(torch.from_numpy(images), 16)
        return np.concatenate([net(batch.to(device)).cpu().numpy() for batch in batches])
