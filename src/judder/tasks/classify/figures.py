"""The figures of a classifier's evaluation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from judder.report.figures import BLUE, ORANGE, data_url, short, styled
from judder.report.trends import draw_probabilities
from judder.tasks.classify.examples import Example
from judder.tasks.classify.result import Evaluation
from judder.transforms import Frontend

TITLE, draw_trend = "Condition", draw_probabilities

_COLUMNS = 3


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count in (2, 4) else _COLUMNS
    rows = -(-count // columns)
    figure = Figure((9.6, 2.5 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def _draw_map(axes: Axes, frontend: Frontend, values: Any, **style: Any) -> Any:
    """An image with time across it and the lowest frequency at the bottom."""
    rows_hz = frontend.frequencies_hz()
    if rows_hz[0] > rows_hz[-1]:
        rows_hz, values = rows_hz[::-1], values[::-1]
    duration_ms = 1e3 * frontend.window / frontend.sample_rate
    extent = (0, duration_ms, -0.5, len(rows_hz) - 0.5)
    image = axes.imshow(
        values, origin="lower", aspect="auto", extent=extent, interpolation="nearest", **style
    )
    ticks = np.linspace(0, len(rows_hz) - 1, 5).round().astype(int)
    axes.set_yticks(ticks, [f"{float(f'{rows_hz[tick]:.3g}'):g}" for tick in ticks])
    axes.set(xlabel="Time (ms)", ylabel="Frequency (Hz)")
    return image


def _title(example: Example) -> str:
    said = "" if example.label == example.true else f", taken for {short(example.label)}"
    return f"{short(example.true)}{said}"


def liveliest(result: Evaluation) -> int:
    """The channel to draw: the one whose sample images differ most."""
    if not result.frontend or not result.frontend.levels:
        return 0  # each channel is an image of its own, and attention is that of the first
    return int(np.std([each.maps for each in result.examples], axis=0).mean(axis=(1, 2)).argmax())


@styled()
def samples(result: Evaluation, frontend: Frontend) -> str:
    examples, channel = result.examples, liveliest(result)
    figure, panels = _panels(len(examples))
    low, high = np.quantile([example.maps[channel] for example in examples], [0.01, 0.999])
    shared = {"vmin": low, "vmax": high} if frontend.levels else {}
    for axes, example in zip(panels, examples, strict=True):
        image = _draw_map(axes, frontend, example.maps[channel], cmap="viridis", **shared)
        axes.set_title(_title(example))
    if shared:
        figure.colorbar(image, ax=panels, label="Level (dB)", aspect=35)
    return data_url(figure)


@styled()
def attention(result: Evaluation, frontend: Frontend) -> str:
    shown = [(each, np.array(each.attention)) for each in result.examples if each.attention]
    figure, panels = _panels(len(shown))
    channel = liveliest(result)
    most = max(float(shares.max()) * shares.size for _, shares in shown)
    for axes, (example, shares) in zip(panels, shown, strict=True):
        _draw_map(axes, frontend, example.maps[channel], cmap="gray")
        style = {"cmap": "inferno", "alpha": 0.65, "vmin": 0, "vmax": most}
        image = _draw_map(axes, frontend, shares * shares.size, **style)
        axes.set_title(_title(example))
    figure.colorbar(image, ax=panels, label="Attention (1 is an even share)", aspect=35)
    return data_url(figure)


@styled()
def curves(result: Evaluation) -> str:
    figure = Figure((9.6, 2.8), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for fold, history in enumerate(result.histories):
            for field, name, colour in [
                (measure, "Training", BLUE),
                (f"validation_{measure}", "Validation", ORANGE),
            ]:
                values = np.array([getattr(epoch, field) for epoch in history], float)
                values *= 100 if measure == "accuracy" else 1
                epochs = np.arange(len(history)) + 1
                axes.plot(epochs, values, ".-", color=colour, lw=1, label=None if fold else name)
        axes.set(xlabel="Epoch", ylabel="Loss" if measure == "loss" else "Windows right (%)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_ylim(0, 102 if measure == "accuracy" else None)
    axes.legend(frameon=False, loc="lower right")
    return data_url(figure)
