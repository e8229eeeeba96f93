"""Make the built-in diagnoser, src/judder/model/bearing.judder, from simulated machines alone.

Some machines train it, others choose its network, temperature and thresholds; the rest score it.
It takes about twelve minutes on one core. Run it after any change to the envelope order front end.
"""

import argparse
import datetime
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from judder import __version__
from judder.model.builtin import BEARING
from judder.model.card import Provenance
from judder.model.graph import softmax
from judder.model.lessons import symptoms_of
from judder.model.orders import CHECK_RATE, CHECK_SHAFT, OrdersCard
from judder.nets.combs import CombNet
from judder.physics import BearingRig, Machine
from judder.physics.bearings import CONDITIONS
from judder.progress import bar
from judder.training.calibration import fit_temperature
from judder.training.export import to_onnx, verify
from judder.training.package import package
from judder.transforms.combs import find_combs
from judder.transforms.envelope import spectrum_of
from judder.transforms.orders import OrderFrontend

SEED = 0
TRAIN, VALIDATION, TEST = slice(0, 5600), slice(5600, 6400), slice(6400, 7000)  # machines' seeds
EPOCHS, BATCH, MEMBERS = 12, 128, 3
TIE = 1.02  # of validation losses; in a tie the earlier network, which is plainer, is kept
FALSE_ALARMS = 0.02  # the share of healthy validation machines that may be given a fault
MISSES = 0.04  # and the share of faulty ones that may be called healthy


def simulate():
    """Features, as (machines, conditions, combs, features)."""
    examples = []
    with bar("Simulating", show=True) as update:
        for seed in range(TEST.stop):
            machine = Machine(seed)
            told = {
                "sample_rate": machine.sample_rate,
                "shaft_hz": machine.nominal_rpm / 60,
                "bearing": machine.nominal_bearing.orders,
            }
            spectra = (spectrum_of(machine.record(each).samples[0]) for each in CONDITIONS)
            examples.append([find_combs(spectrum, **told).features for spectrum in spectra])
            update(seed + 1, TEST.stop, "")
    return np.array(examples)


def rows(examples):
    inputs = torch.from_numpy(examples).flatten(0, 1)
    return inputs, torch.arange(len(inputs)) % len(CONDITIONS)


def fit(examples, attention, seed):
    inputs, truth = rows(examples[TRAIN])
    torch.manual_seed(seed)
    _, combs, features = inputs.shape
    net = CombNet(len(CONDITIONS), combs=combs, features=features, attention=attention)
    net.centre.copy_(inputs.mean(0))
    steps = len(inputs) // BATCH
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs))[: steps * BATCH].view(steps, BATCH):
            noisy = inputs[batch] + 0.08 * torch.randn(BATCH, combs, features)
            optimiser.zero_grad()
            cross_entropy(net(noisy), truth[batch]).backward()
            optimiser.step()
            schedule.step()
    return net


class Committee(torch.nn.Module):
    """The mean logits of networks that differ only in their seed, at a fitted temperature."""

    def __init__(self, nets, examples):
        super().__init__()
        self.nets, self.temperature = torch.nn.ModuleList(nets), 1.0
        self.eval().requires_grad_(False)
        inputs, truth = rows(examples[VALIDATION])
        self.temperature = fit_temperature(self(inputs).numpy(), truth.numpy())

    def forward(self, combs):
        return sum(net(combs) for net in self.nets) / (len(self.nets) * self.temperature)


def verdicts(net, examples):
    """Probabilities, as (machines, true condition, answer)."""
    logits = net(rows(examples)[0]).double().numpy()
    return softmax(logits).reshape(len(examples), len(CONDITIONS), -1)


def loss(chances):
    return -np.log(chances.diagonal(axis1=1, axis2=2)).mean()


def threshold(net, examples):
    healthy = verdicts(net, examples[VALIDATION])[:, 0]
    return round(float(np.quantile(healthy[:, 1:].max(axis=1), 1 - FALSE_ALARMS)), 3)


def healthy_threshold(net, examples):
    faulty = verdicts(net, examples[VALIDATION])[:, 1:]
    return max(round(float(np.quantile(faulty[..., 0], 1 - MISSES)), 3), 0.5)


def describe(name, net, examples):
    chances = verdicts(net, examples[TEST])
    named = chances[..., 1:] >= threshold(net, examples)
    right = named[:, 1:].diagonal(axis1=1, axis2=2).mean()
    print(
        f"| {name} | {sum(each.numel() for each in net.parameters()):,} "
        f"| {loss(verdicts(net, examples[VALIDATION])):.3f} | {loss(chances):.3f} | {right:.1%} "
        f"| {named[:, 1:].any(axis=2).mean() - right:.1%} | {named[:, 0].any(axis=1).mean():.1%} |",
        flush=True,
    )


def build(net, examples):
    symptoms = symptoms_of(verdicts(net, examples[VALIDATION])).mean(axis=0)
    card = OrdersCard(
        preset="bearing",
        labels=CONDITIONS,
        frontend=OrderFrontend(),
        threshold=threshold(net, examples),
        healthy_threshold=healthy_threshold(net, examples),
        simulated=dict(zip(CONDITIONS, symptoms.round(5).tolist(), strict=True)),
        provenance=Provenance(
            judder=__version__,
            created=datetime.date.today().isoformat(),
            seed=SEED,
            recordings=TRAIN.stop * len(CONDITIONS),
            parent=None,
            assets=[],
            fingerprints=[],
        ),
        notes=[],
        skipped=[],
    )
    told = {"rpm": CHECK_SHAFT.rpm, "sample_rate": CHECK_RATE, "duration_s": 0.5}
    check = np.concatenate([BearingRig(c, seed=SEED).record(**told).samples for c in CONDITIONS])
    inputs = rows(examples[TEST])[0].numpy()
    return verify(package(card, to_onnx(net, inputs), check), net, inputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="a .npy file that keeps the simulated features")
    parser.add_argument("--attention", nargs="+", default=["none", "plain", "selective"])
    options = parser.parse_args()
    torch.set_num_threads(1)
    examples = np.load(options.cache) if options.cache and options.cache.exists() else simulate()
    if options.cache:
        np.save(options.cache, examples)
    print("| Attention | Weights | Validation loss | Test loss | Right | Wrong | Healthy flagged |")
    nets = []
    for attention in options.attention:
        members = [fit(examples, attention, SEED + member) for member in range(MEMBERS)]
        nets.append(Committee(members, examples))
        describe(attention, nets[-1], examples)
    losses = [loss(verdicts(net, examples[VALIDATION])) for net in nets]
    best = next(net for net, each in zip(nets, losses, strict=True) if each <= TIE * min(losses))
    model = build(best, examples)
    model.save(BEARING)
    print(f"Wrote {BEARING}: thresholds {model.card.threshold}, {model.card.healthy_threshold}.")
