"""The state of an unfinished run, kept beside its output so that the run can resume."""

import logging
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from judder.files import replacing
from judder.tasks.classify.card import Epoch

log = logging.getLogger(__name__)

_OVERHEAD = 0.05  # the greatest share of a run to spend on saving


class TrainingState(BaseModel):
    """How far training has come."""

    history: list[Epoch] = []
    best: int = 0  # the epoch with the lowest validation loss, counted from 1
    searched: int | None = None  # how many epochs ran before the final ones, once that is known
    calibration: float | None = None  # what ``calibrate`` made of the best epoch


class Checkpoint:
    """Tensors and a line of JSON. ``key`` names the run: another run's checkpoint is not used."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        self._due = 0.0

    def load(self) -> tuple[dict[str, Any], str] | None:
        from safetensors import SafetensorError, safe_open

        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                stored = file.metadata() or {}
                if stored.get("key") == self.key:
                    names = file.keys()
                    return {name: file.get_tensor(name).clone() for name in names}, stored["state"]
        except SafetensorError:
            pass
        log.warning(f"Starting afresh: {self.path} is damaged, or is of other data or settings.")
        return None

    def save(self, tensors: dict[str, Any], state: str) -> None:
        from safetensors.torch import save_file

        if (start := time.monotonic()) >= self._due:
            with replacing(self.path) as temporary:
                save_file(tensors, temporary, {"key": self.key, "state": state})
            self._due = start + (time.monotonic() - start) / _OVERHEAD
