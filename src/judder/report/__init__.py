"""Reports: single HTML files that work offline. They render results, and compute none."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from judder import __version__
from judder.assessment import Assessment
from judder.data import Data, Dataset
from judder.data.inspection import Inspection
from judder.errors import DataError
from judder.files import PathLike, replacing
from judder.model import Model
from judder.model.task import Result
from judder.registry import task_module, task_of
from judder.report import figures, trends

__all__ = ["write_evaluation", "write_inspection", "write_trend"]

_TABLE_ROWS = 500
_DRAWN_CHANNELS = 48


def write_evaluation(
    path: PathLike, results: Result | Sequence[Result], *, banner: str | None = None
) -> None:
    """The verdict in words, then the evidence, for one evaluation or several."""
    results = results if isinstance(results, Sequence) else [results]
    task = task_of(results[0])
    values = {"results": results, "own": task_module(task, "figures"), "banner": banner}
    write_page(path, f"{task}/evaluation.html", **values, trends=trends)


def write_trend(
    path: PathLike, model: Model, data: Data, answers: Sequence[Assessment | DataError]
) -> None:
    """Each asset's answers in order. ``answers`` are those of ``model.predict_all(data)``."""
    assets = trends.trends(Dataset(data).entries, answers)
    errors = [str(each) for each in answers if isinstance(each, DataError)]
    values = {"card": model.card, "assets": assets, "errors": errors}
    own = task_module(task_of(model.card), "figures")
    write_page(path, "trend.html", **values, own=own, trends=trends, banner=None)


def write_inspection(path: PathLike, inspection: Inspection) -> None:
    """Problems first, then a table of the channels, then waveforms and spectra."""
    drawn, channels = [], 0
    for file in sorted(inspection.files, key=lambda file: (not file.problems, not file.notes)):
        if file.previews and channels < _DRAWN_CHANNELS:
            drawn.append(file)
            channels += len(file.previews)
    write_page(path, "inspection.html", inspection=inspection, drawn=drawn, banner=None)


def write_page(path: PathLike, template: str, **values: object) -> None:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(__name__), PackageLoader("judder", "tasks")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: f"{share:.1%}"
    environment.filters["whole"] = lambda value: "" if value is None else f"{value:.0f}"
    environment.filters["basename"] = lambda name: Path(*Path(name).parts[-2:]).as_posix()
    page = environment.get_template(template).render(
        version=__version__, figures=figures, most_rows=_TABLE_ROWS, **values
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
