"""The report of `judder diagnose`, and its figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from judder.assessment import STATUSES
from judder.files import PathLike
from judder.report import write_page
from judder.report.figures import BLUE, ORANGE, data_url, styled
from judder.report.trends import draw_probabilities
from judder.tasks.diagnose.diagnosis import Diagnosis
from judder.tasks.diagnose.evidence import DESCRIPTIONS, NOISE_DB, Evidence

TITLE, draw_trend = "Condition", draw_probabilities

_DRAWN = 24
_COLOURS = {"inner": BLUE, "outer": ORANGE, "ball": "#2b8a57", "cage": "#8a5bb0"}
_INK = "#1c2430"
# Fixed, since a layout engine would draw each figure twice.
_MARGINS = {"left": 0.07, "right": 0.985, "bottom": 0.14, "top": 0.82, "wspace": 0.19}


def write_diagnosis(
    path: PathLike,
    answers: Sequence[Diagnosis],
    errors: Sequence[str] = (),
    *,
    banner: str | None = None,
) -> None:
    """The worst first, each with its envelope spectrum."""
    ranked = sorted(answers, key=lambda each: STATUSES.index(each.status))
    write_page(
        path,
        "diagnose/diagnosis.html",
        answers=ranked,
        drawn=ranked[:_DRAWN],
        errors=errors,
        descriptions=DESCRIPTIONS,
        noise_db=NOISE_DB,
        draw=_figure,
        banner=banner,
    )


def _figure(evidence: Evidence) -> str:
    with styled():
        figure = Figure((9.6, 3.1))
        spectrum, autocorrelation = figure.subplots(
            1, 2, width_ratios=[2.6, 1], gridspec_kw=_MARGINS
        )
        _draw_spectrum(spectrum, evidence)
        _draw_autocorrelation(autocorrelation, evidence)
        figure.legend(loc="upper center", ncols=6, frameon=False)
        return data_url(figure)


def _draw_spectrum(axes: Axes, evidence: Evidence) -> None:
    hz = np.arange(len(evidence.spectrum)) * evidence.step_hz
    shaft_hz = (evidence.found_rpm or evidence.kinematics.rpm) / 60
    top = max(1.08 * float(evidence.spectrum[hz > 0.1 * shaft_hz].max()), 8)
    axes.vlines(shaft_hz, 0, top, color="#8c96a3", lw=1, label="shaft")
    for line in evidence.lines:
        own, colour = line.part == evidence.fault, _COLOURS[line.part]
        style: Any = {"lw": 4, "alpha": 0.35} if own else {"lw": 1, "ls": (0, (4, 3))}
        harmonics = np.arange(1, 2 if line.part == "cage" else 6)
        axes.vlines(harmonics * line.expected_hz, 0, top, color=colour, label=line.name, **style)
        if line.part == "ball":
            axes.vlines(line.expected_hz / 2, 0, top, color=colour, lw=1, ls=":", label="BSF")
    axes.plot(hz, evidence.spectrum, color=_INK, lw=0.6)
    axes.set(xlim=(0, hz[-1]), ylim=(0, top), xlabel="Frequency (Hz)")
    axes.set_ylabel("Amplitude over the floor")
    axes.set_title(f"Envelope spectrum, {evidence.band}", y=1)


def _draw_autocorrelation(axes: Axes, evidence: Evidence) -> None:
    lags_ms = 1e3 * evidence.lag_s * np.arange(len(evidence.autocorrelation))
    for line in evidence.lines:
        if line.part == evidence.fault:
            periods_ms = np.arange(1, 20) * 1e3 / line.expected_hz
            axes.vlines(periods_ms, -2, 2, color=_COLOURS[line.part], lw=4, alpha=0.35)
    axes.plot(lags_ms, evidence.autocorrelation, color=_INK, lw=0.8)
    top = max(1.2 * float(evidence.autocorrelation[len(lags_ms) // 20 :].max()), 0.2)
    axes.set(xlim=(0, lags_ms[-1]), ylim=(-0.3 * top, top), xlabel="Lag (ms)")
    axes.set_ylabel("Correlation")
    axes.set_title("Autocorrelation", y=1)
