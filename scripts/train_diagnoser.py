"""Make the built-in diagnoser, src/judder/model/bearing.judder, from simulated machines alone.

Some machines train it, others choose its temperature and thresholds; the rest score it.
It takes some minutes. Run it after any change to the envelope order front end.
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
from judder.nets.families import FamilyNet
from judder.physics import BearingRig, RandomMachine
from judder.physics.bearings import CONDITIONS
from judder.progress import bar
from judder.tasks.diagnose.card import CHECK_KINEMATICS, CHECK_RATE, OrdersCard
from judder.tasks.diagnose.profiles import symptoms_of
from judder.training.calibration import fit_temperature
from judder.training.export import to_onnx, verify
from judder.training.package import package
from judder.transforms.envelope import spectrum_of
from judder.transforms.families import find_families
from judder.transforms.orders import OrderFrontend

SEED = 0
TRAIN, VALIDATION, TEST = slice(0, 5600), slice(5600, 6400), slice(6400, 7000)  # machines' seeds
EPOCHS, BATCH, MEMBERS = 12, 128, 3
FALSE_ALARMS = 0.02  # the share of healthy validation machines that may be given a fault
MISSES = 0.04  # and the share of faulty ones that may be called healthy


def simulate():
    """Features, as (machines, conditions, families, features)."""
    examples = []
    with bar("Simulating", show=True) as update:
        for seed in range(TEST.stop):
            machine = RandomMachine(seed)
            told = {
                "sample_rate": machine.sample_rate,
                "shaft_hz": machine.nominal_rpm / 60,
                "bearing": machine.nominal_bearing.orders,
            }
            spectra = (spectrum_of(machine.record(each).samples[0]) for each in CONDITIONS)
            examples.append([find_families(spectrum, **told).features for spectrum in spectra])
            update(seed + 1, TEST.stop, "")
    return np.array(examples)


def rows(examples):
    inputs = torch.from_numpy(examples).flatten(0, 1)
    return inputs, torch.arange(len(inputs)) % len(CONDITIONS)


def fit(examples, seed):
    inputs, truth = rows(examples[TRAIN])
    torch.manual_seed(seed)
    _, families, features = inputs.shape
    net = FamilyNet(len(CONDITIONS), families=families, features=features)
    net.centre.copy_(inputs.mean(0))
    steps = len(inputs) // BATCH
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=EPOCHS * steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs))[: steps * BATCH].view(steps, BATCH):
            noisy = inputs[batch] + 0.08 * torch.randn(BATCH, families, features)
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

    def forward(self, families):
        return sum(net(families) for net in self.nets) / (len(self.nets) * self.temperature)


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


def describe(net, examples):
    chances = verdicts(net, examples[TEST])
    named = chances[..., 1:] >= threshold(net, examples)
    right = named[:, 1:].diagonal(axis1=1, axis2=2).mean()
    print(
        f"| {sum(each.numel() for each in net.parameters()):,} "
        f"| {loss(verdicts(net, examples[VALIDATION])):.3f} | {loss(chances):.3f} | {right:.1%} "
        f"| {named[:, 1:].any(axis=2).mean() - right:.1%} | {named[:, 0].any(axis=1).mean():.1%} |",
        flush=True,
    )


def build(net, examples):
    symptoms = symptoms_of(verdicts(net, examples[VALIDATION])).mean(axis=0)
    card = OrdersCard(
        preset="bearing",
        labels=CONDITIONS,
        healthy=CONDITIONS[:1],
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
    told = {"rpm": CHECK_KINEMATICS.rpm, "sample_rate": CHECK_RATE, "duration_s": 0.5}
    check = np.concatenate([BearingRig(c, seed=SEED).record(**told).samples for c in CONDITIONS])
    inputs = rows(examples[TEST])[0].numpy()
    return verify(package(card, to_onnx(net, inputs), check), net, inputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="a .npy file that keeps the simulated features")
    options = parser.parse_args()
    torch.set_num_threads(1)
    examples = np.load(options.cache) if options.cache and options.cache.exists() else simulate()
    if options.cache:
        np.save(options.cache, examples)
    print("| Weights | Validation loss | Test loss | Right | Wrong | Healthy flagged |")
    net = Committee([fit(examples, SEED + member) for member in range(MEMBERS)], examples)
    describe(net, examples)
    model = build(net, examples)
    model.save(BEARING)
    print(f"Wrote {BEARING}: thresholds {model.card.threshold}, {model.card.healthy_threshold}.")
