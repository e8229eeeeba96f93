"""Complex Gaussian wavelets as filters, defined and aligned as in PyWavelets."""

import math
import re
from typing import Any

import numpy as np
from numpy.polynomial.hermite import hermval
from numpy.typing import NDArray

from judder.errors import UsageError

CGAU8_CENTRE = 0.7  # cycles for each sample, at scale 1
REACH = 4.2  # in the wavelet's own time: past this, too little of it is left to matter
_SUPPORT = 5.0  # PyWavelets' bounds for these wavelets


def band(wavelet: str, scale: float, span: float) -> tuple[float, float]:
    """The frequencies that a filter needs, in radians for each unit of the wavelet's time.

    cgau8 has a side lobe of 2%, on the other side of zero. Its beat with the main lobe averages
    out of any span of several scales, so there the main lobe is enough.
    """
    return (-9.0, 0.0) if wavelet == "cgau8" and span >= 2 * scale else (-10.0, 6.5)


def kernel(wavelet: str, scale: float, size: int, precision: int | None) -> NDArray[np.complex128]:
    """One scale's filter, wrapped round ``size`` samples with its centre at the first.

    Each tap is the conjugate wavelet's integral over one sample. The wavelet is a derivative of
    exp(-ix - x²), which a Hermite polynomial of x + i/2 gives in closed form. With ``precision``,
    sample edges are rounded down to a grid of ``2 ** precision`` points, as ``pywt.cwt`` does.
    """
    family = re.fullmatch(r"cgau([1-8])", wavelet)
    if not family:
        raise UsageError(f"wavelet must be one of cgau1 to cgau8, not {wavelet!r}.")
    order = int(family[1])
    edges = np.arange(math.floor(2 * _SUPPORT * scale + 1e-9) + 1) / scale
    if precision:
        step = 2 * _SUPPORT / (2**precision - 1)
        edges = (np.floor(edges / step + 1e-7) + 0.5) * step
    grid, spacing = np.linspace(-_SUPPORT, _SUPPORT, 101, retstep=True)
    norm = np.linalg.norm(_derivative(order, grid)) * math.sqrt(spacing)
    integral = np.conj(_derivative(order - 1, edges - _SUPPORT))[::-1]
    taps = np.diff(integral) * math.sqrt(scale) / norm
    wrapped = np.zeros(size, np.complex128)
    np.add.at(wrapped, (np.arange(len(taps)) - (len(taps) - 1) // 2) % size, taps)
    return wrapped


def _derivative(order: int, x: NDArray[np.float64]) -> Any:
    return hermval(x + 0.5j, [0] * order + [1]) * np.exp(-1j * x - x * x)
