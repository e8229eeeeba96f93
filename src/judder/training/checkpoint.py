"""The state of an unfinished run, kept beside its output so that the run can resume."""

import logging
import time
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from judder.files import replacing

log = logging.getLogger(__name__)

_OVERHEAD = 0.05  # the greatest share of a run to spend on saving


class Checkpoint:
    """Tensors and a line of JSON. ``key`` names the run: another run's checkpoint is not used."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        self._due = 0.0

    def load(self) -> tuple[dict[str, Tensor], str] | None:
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

    def save(self, tensors: dict[str, Tensor], state: str) -> None:
        if (start := time.monotonic()) >= self._due:
            with replacing(self.path) as temporary:
                save_file(tensors, temporary, {"key": self.key, "state": state})
            self._due = start + (time.monotonic() - start) / _OVERHEAD
