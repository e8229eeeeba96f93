"""Writing a study: its tables as CSV, its charts as pictures, and one page of it all."""

import csv
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from judder.data.manifest import escaped
from judder.files import replacing
from judder.papers.study import Bars, Confusions, Curves, Estimate, Radar, Section, Study, Table
from judder.report import write_page
from judder.report.figures import BLUE, ORANGE, data_url, short, styled

_WIDTH = 9.6
_COLOURS = colormaps["tab10"](range(10))


@styled()
def save_chart(path: Path, chart: Section) -> str | None:
    """Write a chart as PNG, and return it as a data URL. One with nothing to show gives None."""
    figure = Figure((_WIDTH, 3.6), layout="constrained")
    match chart:
        case Curves() if chart.histories:
            _curves(figure, chart)
        case Confusions() if chart.matrices:
            _confusions(figure, chart)
        case Bars() if all(chart.panels.values()):
            _bars(figure, chart)
        case Radar() if all(chart.panels.values()):
            _radar(figure, chart)
        case _:
            return None
    with replacing(path) as temporary:
        figure.savefig(temporary, format="png", dpi=150)
    return data_url(figure)


def _curves(figure: Figure, chart: Curves) -> None:
    loss, accuracy = figure.subplots(1, 2)
    for (name, history), colour in zip(chart.histories.items(), _COLOURS, strict=False):
        epochs = range(1, len(history) + 1)
        loss.plot(epochs, [each.loss for each in history], ".-", color=colour, label=name)
        right = [100 * (each.validation_accuracy or 0) for each in history]
        accuracy.plot(epochs, right, ".-", color=colour)
    for axes, label in [(loss, "Training loss"), (accuracy, "Validation windows right (%)")]:
        axes.set(xlabel="Epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right center", frameon=False)


def _confusions(figure: Figure, chart: Confusions) -> None:
    columns, labels = 5, [short(label, 10) for label in chart.labels]
    rows = -(-len(chart.matrices) // columns)
    figure.set_figheight(2.05 * rows + 0.3)
    for index, (name, matrix) in enumerate(chart.matrices.items()):
        axes, counts = figure.add_subplot(rows, columns, index + 1), np.array(matrix)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
        axes.set_xticks(range(len(labels)), labels, rotation=40, ha="right", size=8)
        axes.set_yticks(range(len(labels)), [] if index % columns else labels, size=8)
        axes.set_title(name)
    figure.supxlabel("Answer", size=9)
    figure.supylabel("True class", size=9)


def _bars(figure: Figure, chart: Bars) -> None:
    panels = figure.subplots(1, len(chart.panels), sharey=True, squeeze=False)[0]
    for axes, (title, models) in zip(panels, chart.panels.items(), strict=True):
        series = list(next(iter(models.values())))
        width, colours = 0.8 / len(series), iter([BLUE, ORANGE])
        for number, name in enumerate(series):
            shown = {n: cell for n, each in enumerate(models.values()) if (cell := each[name])}
            places = np.array(list(shown)) + (number + 0.5) * width - 0.4
            colour = "#a9b1bc" if name.startswith("reported") else next(colours)
            axes.bar(places, [c.value for c in shown.values()], width, color=colour, label=name)
            for place, cell in zip(places, shown.values(), strict=True):
                if cell.low is not None:
                    axes.plot([place, place], [cell.low, cell.high], color="black", lw=1)
        axes.axhline(0, color="black", lw=0.8)
        axes.set_xticks(range(len(models)), list(models), rotation=35, ha="right")
        axes.set_title(title)
    panels[0].set_ylabel(chart.axis)
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=3, frameon=False)


def _radar(figure: Figure, chart: Radar) -> None:
    angles = np.linspace(0, 2 * np.pi, len(chart.spokes) + 1)
    values = 100 * np.array([each for panel in chart.panels.values() for each in panel.values()])
    limits = max(values.min() // 10 * 10 - 10, 0), min(values.max() // 10 * 10 + 10, 100)
    polar = {"projection": "polar", "theta_offset": np.pi / 2}
    panels = figure.subplots(1, len(chart.panels), squeeze=False, subplot_kw=polar)[0]
    for axes, (title, models) in zip(panels, chart.panels.items(), strict=True):
        for (name, shares), colour in zip(models.items(), _COLOURS, strict=False):
            axes.plot(angles, 100 * np.append(shares, shares[0]), color=colour, lw=1.2, label=name)
        axes.set_xticks(angles[:-1], chart.spokes)
        axes.tick_params(axis="x", pad=12)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.set(ylim=limits, title=title.capitalize())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)


def write_study(out: Path, study: Study) -> None:
    images = {}
    for section in study.sections:
        if isinstance(section, Table):
            _write_table(out / "tables" / f"{section.name}.csv", section)
        elif image := save_chart(out / "figures" / f"{section.name}.png", section):
            images[section.name] = image
    write_page(out / "report.html", "study.html", study=study, images=images, banner=None)


def _write_table(path: Path, table: Table) -> None:
    """One line for each figure, so that the numbers are numbers in a spreadsheet."""
    with (
        replacing(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow([table.header[0].lower(), "column", "value", "low", "high", "reported"])
        for name, *cells in table.rows:
            for column, cell in zip(table.header[1:], cells, strict=True):
                if isinstance(cell, Estimate):
                    numbers = cell.value, cell.low, cell.high, cell.reported
                    writer.writerow(
                        [escaped(str(name)), column, *(n and round(n, 3) for n in numbers)]
                    )
