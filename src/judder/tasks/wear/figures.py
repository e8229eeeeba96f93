"""The figures of wear: each tool's, measured and predicted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from judder.data.stages import Stages
from judder.report.figures import BLUE, GREY, ORANGE, data_url, short, styled
from judder.report.trends import MOST_ASSETS, Trend
from judder.tasks.wear.card import WearCard
from judder.tasks.wear.result import WearEvaluation

TITLE = "Tool wear"


def draw_trend(figure: Figure, card: WearCard, asset: Trend) -> list[Axes]:
    axes, answers = figure.add_subplot(ylabel="Flank wear (µm)"), asset.answers
    true = [entry.metadata.measured_wear_um(card.stages.rule) for entry in asset.entries]
    baseline = [each.indicators.get("no_sensor_um") for each in answers]
    _wear(axes, asset.places, true, baseline, answers, card.stages)
    return [axes]


@styled()
def tools(result: WearEvaluation) -> str:
    """Each tool's measured and predicted wear. Cuts of no tool go in order of wear."""
    shown = list(result.by_tool.items())[:MOST_ASSETS]
    columns = min(len(shown), 4 if len(shown) > 6 else 3 - (len(shown) == 4))
    rows = -(-len(shown) // columns)
    figure = Figure((9.6, 0.9 + 2.1 * rows), layout="constrained")
    for index, (asset, cuts) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, index)
        places = np.array([cut.number for cut in cuts])
        if len(set(places)) < len(places):
            cuts, places = sorted(cuts, key=lambda cut: cut.true_um or 0), np.arange(len(cuts)) + 1
        true, baseline = [cut.true_um for cut in cuts], [cut.baseline_um for cut in cuts]
        _wear(axes, places, true, baseline, cuts, result.stages)
        axes.set_title(short(asset or "No tool named, in order of wear", 32), loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper left", ncols=5, frameon=False
    )
    figure.supxlabel("Cut", fontsize=9)
    figure.supylabel("Flank wear (µm)", fontsize=9)
    return data_url(figure)


def _wear(
    axes: Axes,
    places: np.ndarray,
    true: Sequence[float | None],
    baseline: Sequence[float | None],
    answers: Sequence[Any],
    stages: Stages,
) -> None:
    table = [(each.wear_um, *(each.wear_interval_um or (None, None))) for each in answers]
    found, low, high = np.array(table, float).T
    for number, limit in enumerate(stages.limits_um):
        axes.axhline(limit, color=GREY, lw=0.6, ls=":", label=None if number else "Stage limits")
    known = ~np.isnan(found)
    band: Any = {
        "color": BLUE,
        "alpha": 0.18,
        "lw": 8 * (known.sum() == 1),
        "label": "90% interval",
    }
    axes.fill_between(places[known], low[known], high[known], **band)
    axes.plot(places[known], found[known], ".-", color=BLUE, lw=1.2, ms=3, label="Predicted")
    if any(each is not None for each in true):
        axes.plot(places, np.array(true, float), "o", color="#1c2430", ms=2.5, label="Measured")
    axes.plot(places, np.array(baseline, float), "--", color=ORANGE, lw=1, label="No sensors")
    axes.set_ylim(bottom=0)
