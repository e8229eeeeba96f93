"""Judder tells a machine's condition from its raw sensor signals.

Names load on first use, so ``import judder`` is instant and needs no PyTorch.
"""

import os
from importlib import import_module

__version__ = "0.1.0"

# Two dependencies report to their makers unless told not to, and read these as they load: ONNX
# Runtime (see its Privacy.md), and the Hugging Face client behind --pretrained. Every route,
# a worker's included, passes through this module before it reaches either.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

TYPE_CHECKING = False  # importing typing's would take most of the time before Ctrl-C is handled
if TYPE_CHECKING:
    from typing import Any

    from judder.assessment import Assessment, Finding, Prediction
    from judder.data import Dataset
    from judder.diagnosis import diagnose
    from judder.errors import JudderError
    from judder.evaluation import evaluate
    from judder.io import read
    from judder.measurement import Measurement
    from judder.model import Model, load
    from judder.monitor import Monitor
    from judder.recording import Recording
    from judder.tasks.classify.result import Evaluation
    from judder.training import train

__all__ = [
    "Assessment",
    "Dataset",
    "Evaluation",
    "Finding",
    "JudderError",
    "Measurement",
    "Model",
    "Monitor",
    "Prediction",
    "Recording",
    "diagnose",
    "evaluate",
    "load",
    "read",
    "train",
]

_HOMES = {
    "Assessment": "assessment",
    "Dataset": "data",
    "Evaluation": "tasks.classify.result",
    "Finding": "assessment",
    "Measurement": "measurement",
    "JudderError": "errors",
    "Model": "model",
    "Monitor": "monitor",
    "Prediction": "assessment",
    "Recording": "recording",
    "diagnose": "diagnosis",
    "evaluate": "evaluation",
    "load": "model",
    "read": "io",
    "train": "training",
}


def __getattr__(name: str) -> "Any":
    from importlib.util import find_spec

    if name in _HOMES:
        return getattr(import_module(f"judder.{_HOMES[name]}"), name)
    if not name.startswith("_") and find_spec(f"judder.{name}"):
        return import_module(f"judder.{name}")
    raise AttributeError(f"module 'judder' has no attribute {name!r}")
