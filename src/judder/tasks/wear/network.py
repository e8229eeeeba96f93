"""Wear by P2ViT with a regression head: scalograms of a cut, its inputs and its levels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from judder.data.corpus import Item
from judder.nets import P2ViT
from judder.progress import Update
from judder.quality import Floats
from judder.recording import Samples
from judder.tasks.classify.presets import PRESETS
from judder.tasks.wear.card import with_pictures
from judder.tasks.wear.levels import FIRST, NOW
from judder.tasks.wear.table import CutTable, Indices
from judder.training.device import best_device, repeatable
from judder.training.export import to_onnx
from judder.transforms.bands import AC_RMS, TOTAL
from judder.transforms.frontend import Images

_BATCH, _SAMPLE_CUTS = 16, 32
_HIDDEN = 32  # narrow, since cuts are few
_CLIP = 8.0  # spreads, as in a classifier's front end
_EPOCHS, _STEPS = 30, (150, 1500)  # whatever the cuts: enough to learn, and still quick
_LEARNING_RATE, _HEAD_RATE, _DECAY = 1e-3, 1e-2, 0.05  # the head starts at zero, so it is quicker
_ALONE, _SILENT = 0.2, 0.05  # how often training hides the earlier cuts, and each channel


def _buffer(values: ArrayLike) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32))


class WearNet(nn.Module):
    """From `with_pictures` to wear in µm. A ``sample`` of scalograms in dB sets their scale."""

    def __init__(self, table: CutTable, sample: Images) -> None:
        super().__init__()
        _, centre, scale = table.standardised()
        logs = np.log(table.wear_um + table.offset_um)
        self.log_mean, self.log_std = _buffer(logs.mean()), _buffer(logs.std())
        self.offset, self.ceiling = _buffer(table.offset_um), _buffer(table.ceiling)
        self.shape, self.width = sample.shape[1:], len(centre)
        low, middle, high = np.quantile(sample, [0.16, 0.5, 0.84], axis=(0, 2, 3), keepdims=True)
        self.middle, self.spread = _buffer(middle), _buffer(np.clip((high - low) / 2, 3, 30))
        # The context is linear in a row: its inputs, its levels, and their change since the first.
        now, first = (
            table.level_columns[view][:, [TOTAL, AC_RMS]].ravel() for view in (NOW, FIRST)
        )
        picks = np.diag(1 / scale)
        change = picks[:, now] - np.eye(self.width)[:, first] / scale[now]
        mixing = np.hstack([picks[:, table.input_columns], picks[:, now], change])
        self.sizes = [len(table.input_columns), len(now), len(now)]
        self.mixing, self.centre = _buffer(mixing), _buffer(centre @ mixing)
        network = PRESETS["p2vit"].network
        assert network
        options: dict[str, Any] = network.options
        self.body = P2ViT(1, planes=self.shape[0], image_size=self.shape[1:], **options)
        # The context also reaches the head directly, so that a trend carries on past the data.
        self.hidden = nn.Linear(self.body.head.in_features + mixing.shape[1] + 1, _HIDDEN)
        self.head = nn.Linear(_HIDDEN + mixing.shape[1] + 1, 1)
        nn.init.zeros_(self.head.weight)

    def scaled(self, values: Tensor) -> Tensor:
        """The standardised logarithm of wear."""
        rows, images = values[:, : self.width], values[:, self.width :].reshape(-1, *self.shape)
        alone, sound = rows[:, :1], 1 - rows[:, 1 : 1 + self.shape[0]]
        context = rows @ self.mixing - self.centre
        inputs, now, change = torch.split_with_sizes(context, self.sizes, dim=1)
        heard = torch.stack([sound, sound], dim=2).flatten(1)
        planes = ((images - self.middle) / self.spread).clamp(-_CLIP, _CLIP)
        known = [alone, inputs, now * heard, change * heard * (1 - alone)]
        features = torch.cat([self.body.features(planes * sound[:, :, None, None]), *known], dim=1)
        output: Tensor = self.head(torch.cat([self.hidden(features).tanh(), *known], dim=1))
        return output

    def forward(self, values: Tensor) -> Tensor:
        logs = self.scaled(values) * self.log_std + self.log_mean
        return torch.minimum(logs, self.ceiling).exp() - self.offset


class WearNetwork:
    """Trains a `WearNet` on some of a table's cuts, for a set number of steps."""

    def __init__(
        self,
        table: CutTable,
        images: Callable[[Item], Images],
        cuts: Indices,
        *,
        epochs: int | None,
        seed: int,
        update: Update,
    ) -> None:
        self.table, self.images, self.rows = table, images, np.nan_to_num(table.rows)
        sample = [images(table.items[cut]) for cut in cuts[:: -(-len(cuts) // _SAMPLE_CUTS)]]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.net = net = WearNet(table, np.concatenate(sample))
        wanted = -(-len(cuts) // _BATCH) * (epochs or _EPOCHS)
        steps = wanted if epochs else int(np.clip(wanted, *_STEPS))
        device, rng = best_device(), np.random.default_rng(seed)
        net.to(device)
        heads = [*net.hidden.parameters(), *net.head.parameters()]
        groups = [{"params": [*net.body.parameters()]}, {"params": heads}]
        optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)
        rates = [_LEARNING_RATE, _HEAD_RATE]
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, total_steps=steps + 4)
        logs = np.log(table.wear_um + table.offset_um)
        targets = (logs - logs.mean()) / logs.std()
        hidden = np.array([_ALONE] + [_SILENT] * net.shape[0])
        with repeatable(device):
            for step in range(steps):
                batch = rng.choice(cuts, _BATCH)
                drawn = np.array([rng.choice(images(table.items[cut])) for cut in batch])
                values = with_pictures(self.rows[batch], drawn)
                flags = values[:, : len(hidden)]
                flags[(rng.random(flags.shape) < hidden)] = 1
                flags[table.first[batch], 0] = 1
                found = net.scaled(torch.from_numpy(values).to(device))[:, 0]
                true = torch.tensor(targets[batch], dtype=torch.float32, device=device)
                loss = nn.functional.smooth_l1_loss(found, true, beta=0.2)
                optimiser.zero_grad()
                loss.backward()  # type: ignore[no-untyped-call]
                nn.utils.clip_grad_norm_(net.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                update(step + 1, steps, "p2vit")
        net.cpu().eval()

    def values(self, cut: int, *, alone: bool) -> Samples:
        values = with_pictures(self.rows[cut], self.images(self.table.items[cut]))
        values[:, 0] = alone or self.table.first[cut]
        return values

    @torch.no_grad()
    def answers(self, cuts: Indices, *, alone: bool) -> Floats:
        found = [self.net(torch.from_numpy(self.values(cut, alone=alone))).mean() for cut in cuts]
        return np.array(found, np.float64).clip(0)

    def graph(self) -> bytes:
        return to_onnx(self.net, self.values(0, alone=False), ("wear", *self.net.sizes))
