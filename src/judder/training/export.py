"""From a torch network to the members of a model file, and back."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import safetensors.torch
import torch
from torch import nn

from judder import nets
from judder.errors import ModelError
from judder.model import Model, archive
from judder.model.card import Network
from judder.model.graph import Logits, agree
from judder.recording import Samples
from judder.transforms import Frontend


def build(network: Network, frontend: Frontend, classes: int) -> nn.Module:
    planes, *size = frontend.shape
    net: nn.Module = getattr(nets, network.kind)(
        classes, planes=planes, image_size=size, **network.options
    )
    return net


def restore(model: Model) -> nn.Module:
    """A model's network in torch."""
    card, weights = model.window_card, model.member(archive.WEIGHTS)
    if card.network is None or card.network.kind == "Own":
        raise ModelError(f"A {card.preset} model has none of Judder's networks.")
    try:
        with torch.random.fork_rng(devices=[]):
            net = build(card.network, card.frontend, len(model.labels))
        net.load_state_dict(safetensors.torch.load(weights))
    except (safetensors.SafetensorError, RuntimeError, TypeError) as error:
        raise ModelError("The model's weights are damaged, or are not its card's.") from error
    return net.eval()


def to_onnx(net: nn.Module, example: Samples) -> bytes:
    """A network of one input and one output, for batches of any size."""
    graph = io.BytesIO()
    torch._C._jit_set_onnx_log_output_stream("stderr")  # where a failure prints its graph
    with warnings.catch_warnings(), torch.no_grad(), _plain_attention():
        # The tracing exporter is deprecated, but ten times as quick as its successor, and
        # cross-validation exports every fold. `verify` would catch a wrong trace.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net,
            (torch.from_numpy(example[:2]),),
            graph,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["logits"],
            dynamic_axes={"images": {0: "batch"}, "logits": {0: "batch"}},
            opset_version=20,
            dynamo=False,
        )
    return graph.getvalue()


@contextmanager
def _plain_attention() -> Iterator[None]:
    """The fused kernels behind torch's own attention layers have no ONNX form."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


def verify(model: Model, net: nn.Module, inputs: Samples) -> Model:
    """The model, once ONNX Runtime is seen to agree with torch on these inputs."""
    if not agree(model.graph(inputs), logits(net, inputs)):
        raise ModelError("The ONNX export does not give torch's answers, so it is not kept.")
    return model


def export(net: nn.Module, example: Samples) -> tuple[bytes, bytes]:
    """A network's ONNX graph, and its weights."""
    # Copies, since safetensors refuses weights that layers share.
    weights = safetensors.torch.save({k: v.clone() for k, v in net.state_dict().items()})
    return to_onnx(net, example), weights


def logits(net: nn.Module, images: Samples) -> Logits:
    device = next(net.parameters()).device
    with torch.no_grad():
        batches = torch.split(torch.from_numpy(images), 16)
        return np.concatenate([net(batch.to(device)).cpu().numpy() for batch in batches])
