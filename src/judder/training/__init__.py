"""Presets, fitting, fine-tuning and export. PyTorch is imported only once training starts."""

from judder.training.api import train
from judder.training.presets import DEFAULT, PRESETS

__all__ = ["DEFAULT", "PRESETS", "train"]
