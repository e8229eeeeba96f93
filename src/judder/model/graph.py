"""Running an ONNX graph."""

from typing import TypeVar

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from judder.recording import Samples
from judder.threads import thread_count

Logits = NDArray[np.float32]
Float = TypeVar("Float", np.float32, np.float64)

_SMALL_BYTES = 2 << 20  # a graph this small is quickest with each thread on a batch of its own

# For a program that loaded ONNX Runtime before Judder could set its switch.
onnxruntime.disable_telemetry_events()


class Graph:
    """One tensor in, and logits or other values out, on ONNX Runtime's CPU provider."""

    def __init__(self, data: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1 if len(data) < _SMALL_BYTES else thread_count()
        # Idle threads would spin on the cores that the reader and the front end need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, values: Samples) -> Logits:
        """Its first output."""
        return self.outputs(values)[0]

    def outputs(self, values: Samples) -> list[Logits]:
        return list(self._session.run(None, {self._input: values}))


def softmax(logits: NDArray[Float]) -> NDArray[Float]:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def agree(found: Logits, expected: Logits) -> bool:
    """Whether two runs of one network match.

    When two heads nearly tie, rounding may select either. That changes a few images' logits,
    where a wrong graph changes them all, so a quarter may differ.
    """
    if found.shape != expected.shape:
        return False
    return bool(np.isclose(found, expected, rtol=2e-3, atol=2e-3).all(axis=1).mean() >= 0.75)
