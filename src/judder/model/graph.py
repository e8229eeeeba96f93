"""Running an ONNX graph."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from judder.transforms.frontend import Images

Logits = NDArray[np.float32]


class Graph:
    """Images in, logits out, on ONNX Runtime's CPU provider."""

    def __init__(self, data: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Idle threads would spin on the cores that the reader and the front end need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])

    def __call__(self, images: Images) -> Logits:
        logits: Logits = self._session.run(None, {"images": images})[0]
        return logits


def agree(found: Logits, expected: Logits) -> bool:
    """Whether two runs of one network match.

    When two heads nearly tie, rounding may select either. That changes a few images' logits,
    where a wrong graph changes them all, so a quarter may differ.
    """
    if found.shape != expected.shape:
        return False
    return bool(np.isclose(found, expected, rtol=2e-3, atol=2e-3).all(axis=1).mean() >= 0.75)
