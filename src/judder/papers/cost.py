"""A model's parameters, FLOPs and latency, for the papers' claims on complexity."""

import statistics
import time
from dataclasses import replace
from typing import cast

import numpy as np
from pydantic import BaseModel

from judder.data.splits import Split
from judder.papers.protocol import Trial
from judder.papers.trials import divide, plan_for
from judder.progress import Update
from judder.tasks.classify.card import window_card
from judder.tasks.classify.fit import fit

_TIMED_S, _LEAST_RUNS = 1.0, 7


class Cost(BaseModel):
    model: str
    image: int
    parameters: int | None  # a forest has none to count
    flops: int | None  # of matrix products and convolutions; a multiply-add is two
    latency_ms: float  # of one image in ONNX Runtime, on every core


def measure(trial: Trial, update: Update) -> Cost:
    """A network's cost does not depend on its weights, so one step of training is enough."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    from judder.tasks.classify.network import restore

    trial = replace(trial, budget=replace(trial.budget, epochs=1, steps=1, batch=2))
    plan = plan_for(trial)
    model = fit(plan, Split(divide(trial, plan)[0].train, []), seed=trial.seed, update=update)
    card = window_card(model)
    image = np.random.default_rng(0).uniform(-1, 1, (1, *card.frontend.shape)).astype(np.float32)
    times: list[float] = []
    while len(times) < _LEAST_RUNS or sum(times) < _TIMED_S:
        start = time.perf_counter()
        model.graph(image)
        times.append(time.perf_counter() - start)
    parameters = flops = None
    if card.network and card.network.kind == "Svm":
        vectors, classes = cast("int", card.network.options["vectors"]), len(card.labels)
        parameters, flops = (
            vectors * (image.size + classes) + classes,
            2 * vectors * (image.size + classes),
        )
    elif card.network:
        net = restore(model)
        parameters = sum(each.numel() for each in net.parameters())
        # Fused attention would hide its products from the counter.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            net(torch.from_numpy(image))
        flops = counter.get_total_flops()
    return Cost(
        model=trial.variant.name,
        image=trial.budget.image,
        parameters=parameters,
        flops=flops,
        latency_ms=1e3 * statistics.median(times),
    )
