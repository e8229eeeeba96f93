"""From a torch network to the members of a model file, and back."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import safetensors.torch
import torch
from torch import nn

from judder import nets
from judder.errors import ModelError
from judder.model import Card, Model, archive
from judder.model.card import Network
from judder.model.graph import Graph, Logits, agree
from judder.recording import Samples
from judder.transforms import Frontend

_CHECK_WINDOWS = 4


def build(network: Network, frontend: Frontend, classes: int) -> nets.SeReViT | nets.P2ViT:
    planes, *size = frontend.shape
    net: nets.SeReViT | nets.P2ViT = getattr(nets, network.kind)(
        classes, planes=planes, image_size=size, **network.options
    )
    return net


def restore(model: Model) -> nets.SeReViT | nets.P2ViT:
    """A model's network in torch."""
    weights = model.member(archive.WEIGHTS)
    try:
        with torch.random.fork_rng(devices=[]):
            net = build(model.card.network, model.card.frontend, len(model.labels))
        net.load_state_dict(safetensors.torch.load(weights))
    except (safetensors.SafetensorError, RuntimeError, TypeError) as error:
        raise ModelError("The model's weights are damaged, or are not its card's.") from error
    return net.eval()


def export(net: nn.Module, card: Card, windows: Samples) -> Model:
    """Package a network, once ONNX Runtime is seen to agree with torch on these windows."""
    images = card.frontend.images(windows)
    graph = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but ten times as quick as its successor, and
        # cross-validation exports every fold. The check below would catch a wrong trace.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net,
            (torch.from_numpy(images[:2]),),
            graph,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["logits"],
            dynamic_axes={"images": {0: "batch"}, "logits": {0: "batch"}},
            opset_version=20,
            dynamo=False,
        )
    if not agree(Graph(graph.getvalue())(images), _logits(net, images)):
        raise ModelError("The ONNX export does not give torch's answers, so it is not kept.")
    signal = _check_signal(card.frontend, windows.std(axis=2).mean(axis=0).tolist())
    members = {
        archive.GRAPH: graph.getvalue(),
        archive.WEIGHTS: safetensors.torch.save(net.state_dict()),
        archive.CHECK: _npy(signal),
        archive.EXPECTED: _npy(_logits(net, card.frontend.images(signal))),
    }
    return Model(card, members.__getitem__)


def _logits(net: nn.Module, images: Samples) -> Logits:
    with torch.no_grad():
        return np.concatenate(
            [net(batch).numpy() for batch in torch.split(torch.from_numpy(images), 8)]
        )


def _check_signal(frontend: Frontend, levels: Sequence[float]) -> Samples:
    """Noise at the data's level: a model file must not carry anyone's samples."""
    noise = np.random.default_rng(0).normal(size=(_CHECK_WINDOWS, len(levels), frontend.window))
    return np.array(noise * np.array(levels)[:, None], np.float32)


def _npy(array: Samples) -> bytes:
    data = io.BytesIO()
    np.save(data, array, allow_pickle=False)
    return data.getvalue()
