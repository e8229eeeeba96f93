"""The training loop."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from judder.errors import ModelError
from judder.progress import Update
from judder.recording import Samples
from judder.tasks.classify.augment import augment
from judder.tasks.classify.card import Epoch
from judder.tasks.classify.checkpoint import Checkpoint, TrainingState
from judder.tasks.classify.presets import Recipe
from judder.tasks.classify.sampler import Sampler
from judder.threads import threaded
from judder.training.device import best_device, has_bf16, repeatable, sharing_cores
from judder.transforms import Frontend

log = logging.getLogger(__name__)

Batch = tuple[Tensor, Tensor]  # images and their classes

_VALIDATION_WINDOWS = 256  # at most, so that validating costs less than an epoch
_MIN_GAIN = 0.002  # in validation loss, for an epoch to count as better


@dataclass
class Trainer:
    """Each epoch draws from a generator of its own, so a resumed run equals an unbroken one."""

    net: nn.Module
    frontend: Frontend
    recipe: Recipe
    seed: int
    update: Update
    checkpoint: Checkpoint | None = None
    calibrate: Callable[[], float] | None = None
    device: torch.device = field(default_factory=best_device)

    def __post_init__(self) -> None:
        self.net.to(self.device)
        self._parameters = list(self.net.parameters())
        self._bf16 = has_bf16(self.device)
        self._optimizer = self._new_optimizer()
        self._best: dict[str, Tensor] = {}

    def run(self, train: Sampler, held_out: Sampler | None, everything: Sampler) -> TrainingState:
        """Follow the recipe, leaving the network with its final weights, on the CPU."""
        state = self._resume()
        with repeatable(self.device), sharing_cores(self.net), torch.random.fork_rng():
            while state.searched is None:
                self._search(state, train, held_out)
                self._save(state)
            while len(state.history) < state.searched + self.recipe.final_epochs:
                state.history.append(self._epoch(state, everything))
                self._save(state)
        self.update(1, 1, f"{len(state.history)} epochs")
        self.net.cpu().eval()
        return state

    def step(self, images: Tensor, targets: Tensor, learning_rate: float) -> tuple[float, float]:
        """Learn from one batch. Returns its loss and accuracy."""
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate
        loss, accuracy = self._loss(images, targets)
        loss.backward()  # type: ignore[no-untyped-call]
        if self.recipe.max_gradient:
            nn.utils.clip_grad_norm_(self._parameters, self.recipe.max_gradient, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss.item(), accuracy

    def _search(self, state: TrainingState, train: Sampler, held_out: Sampler | None) -> None:
        """One epoch of the search for when to stop."""
        epoch = self._epoch(state, train)
        if held_out:
            loss, accuracy = self._validate(held_out)
            epoch = epoch.model_copy(
                update={"validation_loss": loss, "validation_accuracy": accuracy}
            )
        lowest = state.history[state.best - 1].validation_loss if state.best else None
        state.history.append(epoch)
        done = len(state.history)
        if lowest is None or (epoch.validation_loss or 0) < lowest - _MIN_GAIN:
            state.best = done
            self._best = {k: v.detach().cpu().clone() for k, v in self.net.state_dict().items()}
        if done == self.recipe.epochs or done - state.best == self.recipe.patience:
            state.searched = done
            self.net.load_state_dict(self._best)
            self.net.eval()
            state.calibration = self.calibrate() if self.calibrate else None
            self._best, self._optimizer = {}, self._new_optimizer()

    def _epoch(self, state: TrainingState, sampler: Sampler) -> Epoch:
        recipe, number = self.recipe, len(state.history)
        rng = np.random.default_rng([self.seed, number + 1])
        torch.manual_seed(self.seed + (number << 32))  # for dropout
        steps = math.ceil(sampler.windows / self._windows_per_batch)
        steps = int(np.clip(steps, *recipe.steps)) if recipe.steps else steps
        total = (state.searched or recipe.epochs) + recipe.final_epochs
        losses, accuracies = [], []
        self.net.train()
        for step, batch in enumerate(self._batches(sampler, rng, steps, varied=recipe.augment)):
            in_phase = (number - (state.searched or 0)) * steps + step
            scale = min(1, (in_phase + 1) / max(recipe.warmup_steps, 1))
            if state.searched:
                scale *= 1 - in_phase / (recipe.final_epochs * steps)
            loss, accuracy = self.step(*batch, recipe.learning_rate * scale)
            losses.append(loss)
            accuracies.append(accuracy)
            if not math.isfinite(losses[-1]):
                raise ModelError("Training diverged. Try another --seed, and judder inspect.")
            self.update(
                number + step / steps, total, f"epoch {number + 1}, loss {fmean(losses):.3f}"
            )
        return Epoch(loss=fmean(losses), accuracy=fmean(accuracies))

    def _validate(self, sampler: Sampler) -> tuple[float, float]:
        """On the same windows after every epoch."""
        rng = np.random.default_rng([self.seed, 0])
        batches = math.ceil(min(_VALIDATION_WINDOWS, 2 * sampler.windows) / self._windows_per_batch)
        self.net.eval()
        with torch.no_grad():
            results = [
                self._loss(*batch) for batch in self._batches(sampler, rng, batches, varied=False)
            ]
        return fmean(loss.item() for loss, _ in results), fmean(right for _, right in results)

    @property
    def _windows_per_batch(self) -> int:
        return max(self.recipe.batch // self.frontend.views, 1)

    def _batches(
        self, sampler: Sampler, rng: np.random.Generator, count: int, *, varied: bool
    ) -> Iterator[Batch]:
        """Images and targets, made in other threads while the network takes earlier ones."""

        def batch(drawn: tuple[Samples, NDArray[np.int64], np.random.Generator]) -> Batch:
            windows, classes, own_rng = drawn
            images = self.frontend.images(augment(windows, own_rng) if varied else windows)
            return torch.from_numpy(images), torch.from_numpy(classes.repeat(self.frontend.views))

        size = self._windows_per_batch
        return threaded(batch, ((*sampler.draw(size, each), each) for each in rng.spawn(count)))

    def _loss(self, images: Tensor, targets: Tensor) -> tuple[Tensor, float]:
        images, targets = images.to(self.device), targets.to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16):
            logits = self.net(images)
        loss = cross_entropy(logits.float(), targets, label_smoothing=self.recipe.label_smoothing)
        return loss, (logits.argmax(1) == targets).float().mean().item()

    def _new_optimizer(self) -> torch.optim.Optimizer:
        matrices = [each for each in self._parameters if each.ndim > 1]
        others = [each for each in self._parameters if each.ndim <= 1]
        groups: list[dict[str, object]] = [
            {"params": matrices},
            {"params": others, "weight_decay": 0.0},
        ]
        return torch.optim.AdamW(groups, weight_decay=self.recipe.weight_decay, fused=True)

    def _save(self, state: TrainingState) -> None:
        if self.checkpoint:
            parts = {"net": self.net.state_dict(), "best": self._best}
            parts |= {str(n): each for n, each in self._optimizer.state_dict()["state"].items()}
            tensors = {f"{p}/{k}": v for p, named in parts.items() for k, v in named.items()}
            self.checkpoint.save(tensors, state.model_dump_json())

    def _resume(self) -> TrainingState:
        saved = self.checkpoint.load() if self.checkpoint else None
        if not saved:
            return TrainingState()
        parts: dict[str, dict[str, Tensor]] = {}
        for name, tensor in saved[0].items():
            part, _, key = name.partition("/")
            parts.setdefault(part, {})[key] = tensor
        self.net.load_state_dict(parts.pop("net"))
        self._best = parts.pop("best", {})
        moments = {int(index): named for index, named in parts.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
        state = TrainingState.model_validate_json(saved[1])
        log.warning(f"Resuming an interrupted run after epoch {len(state.history)}.")
        return state
