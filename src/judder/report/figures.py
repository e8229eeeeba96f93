"""What the reports' figures share. Each is drawn as a data URL of an SVG image."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from judder.data.preview import Preview

BLUE, ORANGE, GREY = "#1f5fa8", "#c8551b", "#7a8490"
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, so any script shows
    "svg.hashsalt": "judder",
    "text.parse_math": False,  # a $ in a name is a $
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def data_url(figure: Figure) -> str:
    data = io.BytesIO()
    figure.savefig(
        data, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(data.getvalue()).decode()}"


def short(text: str, most: int = 24) -> str:
    text = "".join(each if each.isprintable() else " " for each in text)
    return text if len(text) <= most else f"…{text[1 - most :]}"


@styled()
def channels(previews: Sequence[Preview]) -> str:
    height = 1.5 * len(previews) + 0.35
    figure = Figure((9.6, height))
    margins = {"left": 0.08, "right": 0.97, "bottom": 0.45 / height, "top": 1 - 0.25 / height}
    grid = figure.subplots(len(previews), 2, squeeze=False, gridspec_kw=margins | {"hspace": 0.6})
    for (waveform, spectrum), each in zip(grid, previews, strict=True):
        outline = np.column_stack([each.low, each.high]).ravel()
        waveform.plot(each.time.repeat(2), outline, color=BLUE, lw=0.7)
        waveform.set_title(short(each.name, 60), loc="left")
        waveform.set_ylabel(short(each.unit or "Unit unknown"))
        spectrum.plot(each.frequency[1:], each.density_db[1:], color=BLUE, lw=0.7)
        spectrum.set_ylabel("PSD (dB)")
        for axes in (waveform, spectrum):
            axes.margins(x=0)
            axes.yaxis.set_major_locator(MaxNLocator(4))
    waveform.set_xlabel("Time (s)" if each.sample_rate else "Sample")
    spectrum.set_xlabel("Frequency (Hz)" if each.sample_rate else "Frequency (cycles per sample)")
    return data_url(figure)
