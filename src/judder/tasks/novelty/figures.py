"""The figures of a healthy baseline: anomaly scores, and each band's change."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from judder.report.figures import BLUE, GREY, ORANGE, data_url, short, styled
from judder.report.trends import Trend
from judder.tasks.novelty.card import ANOMALOUS, NoveltyCard
from judder.tasks.novelty.result import NoveltyEvaluation

TITLE = "Health"

_DRAWN_CHANNELS = 4


def draw_trend(figure: Figure, card: NoveltyCard, asset: Trend) -> list[Axes]:
    channels = min(len(card.channels), _DRAWN_CHANNELS)
    figure.set_figheight(figure.get_figheight() + 1.4 * channels)
    top, *maps = figure.subplots(1 + channels, sharex=True, height_ratios=[2] + [1.15] * channels)
    _scores(top, asset.places, asset.answers)
    _changes(figure, maps, card, asset)
    return [top, *maps]


@styled()
def scores(result: NoveltyEvaluation) -> str:
    """Every recording's anomaly score, in a row for each class."""
    figure = Figure((9.6, 1 + 0.4 * len(result.classes)), layout="constrained")
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for row, label in enumerate(result.classes):
        own = [each for each in result.answers if each.true == label and each.anomaly_score]
        colours = [ORANGE if each.label == ANOMALOUS else BLUE for each in own]
        heights = row + rng.uniform(-0.25, 0.25, len(own))
        axes.scatter([each.anomaly_score or 0 for each in own], heights, 12, colours)
    axes.axvline(1, color=GREY, lw=1, ls="--")
    axes.set_yticks(range(len(result.classes)), [short(label) for label in result.classes])
    axes.set(xscale="log", xlabel="Anomaly score (1 is the threshold)")
    axes.set_ylim(len(result.classes) - 0.5, -0.5)
    _plain_log(axes.xaxis)
    return data_url(figure)


def _scores(axes: Axes, places: np.ndarray, answers: Sequence[Any]) -> None:
    values = np.maximum(np.array([each.anomaly_score for each in answers], float), 0.05)
    alarms = np.array([each.label == ANOMALOUS for each in answers])
    axes.axhline(1, color=GREY, lw=1, ls="--", label="Threshold")
    axes.plot(places, values, color=GREY, lw=0.6)
    axes.plot(places[~alarms], values[~alarms], ".", color=BLUE, label="Healthy")
    axes.plot(places[alarms], values[alarms], ".", color=ORANGE, label="Anomalous")
    axes.set(yscale="log", ylabel="Anomaly score")
    _plain_log(axes.yaxis)


def _plain_log(axis: Any) -> None:
    """Ticks at 1, 2 and 5, since the styles draw no powers."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _changes(figure: Figure, panels: Sequence[Axes], card: NoveltyCard, asset: Trend) -> None:
    """Each band's change from healthy, for the channels that changed most."""
    bands = card.frontend.bands_hz
    gap = np.full((len(card.channels), len(bands)), np.nan)
    changes = np.array(
        [gap if each.change_db is None else each.change_db for each in asset.answers]
    )
    sizes = np.abs(np.nan_to_num(changes))
    most = max(float(np.quantile(sizes, 0.99)), 6)
    ticks = np.linspace(0, len(bands) - 1, 4).round().astype(int)
    places = asset.places
    half = np.ptp(places) / len(places) / 2 or 0.5  # so that a lone recording has a width
    columns = np.r_[places[0] - half, (places[1:] + places[:-1]) / 2, places[-1] + half]
    rows = np.arange(len(bands) + 1) - 0.5
    for axes, channel in zip(
        panels, sorted(np.argsort(-sizes.sum(axis=(0, 2)))[: len(panels)]), strict=True
    ):
        style: Any = {"cmap": "RdBu_r", "vmin": -most, "vmax": most, "rasterized": True}
        image = axes.pcolormesh(columns, rows, changes[:, channel].T, **style)
        axes.set_yticks(ticks, [f"{float(f'{np.mean(bands[tick]):.2g}'):g}" for tick in ticks])
        axes.set_title(short(card.channels[channel], 60), loc="left")
        axes.set_ylabel("Hz")
    figure.colorbar(image, ax=panels, label="Change from healthy (dB)", aspect=25, pad=0.01)
