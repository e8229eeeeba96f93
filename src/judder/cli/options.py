"""Options that several commands share, so that they are spelled and explained once."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from judder.errors import DataError, UsageError

if TYPE_CHECKING:
    from judder.data import Dataset, Entry
    from judder.model import Model

Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="Recordings, manifests or folders.", readable=False),
]
ModelFile = Annotated[
    str, Argument(metavar="MODEL.judder", help="From judder train; or bearing, the built-in one.")
]
SampleRate = Annotated[
    float | None, Option(metavar="HZ", help="The sample rate. It wins over a file's own.")
]
Channel = Annotated[
    list[str] | None, Option(metavar="NAME", help="A channel to use. Repeat it for several.")
]
Rpm = Annotated[float | None, Option(metavar="N", help="The shaft's nominal speed, to within 6%.")]
Bearing = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="A designation such as 6205; balls x ball diameter / pitch diameter, with any contact "
        "angle after an @: 9x7.94/39.04; or its orders: bpfo=3.585,bpfi=5.415",
    ),
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="COL=VALUE[,VALUE]",
        help="Keep these rows only; an empty value matches empty cells. Repeatable.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same result.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a report, as one offline page.")
]
Stages = Annotated[
    str | None,
    Option(metavar="em|UM,UM", help="Stages of measured wear: by EM, or by these limits."),
]
WearRule = Annotated[
    str | None,
    Option(metavar="mean|worst", help="Which flute a tool's wear goes by; by default, the mean."),
]
Target = Annotated[
    str | None, Option(metavar="wear_um", help="Predict flank wear in µm, not the label.")
]
Inputs = Annotated[
    list[str] | None,
    Option(metavar="COL,COL", help="For wear, conditions and usage; for novelty, the regime."),
]
WearLimit = Annotated[
    float | None,
    Option(metavar="UM", help="Count the cuts left to this wear; by default, to the last stage."),
]
FalseAlarm = Annotated[
    float | None,
    Option(metavar="SHARE", help="Of healthy recordings, that novelty may flag; by default, 0.01."),
]
Epochs = Annotated[
    int | None, Option(metavar="N", help="The most epochs of the search, and of the final pass.")
]
Pretrained = Annotated[
    bool, Option("--pretrained", help="Start baseline networks from their ImageNet weights.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers.")
]
Window = Annotated[
    int | None, Option(metavar="SAMPLES", help="A window's length; by default, several turns.")
]


def conditions(where: Sequence[str] | None) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for condition in where or ():
        column, equals, values = condition.partition("=")
        if not column or not equals:
            raise UsageError(f"--where takes COL=VALUE[,VALUE], not {condition!r}.")
        if column in wanted:
            raise UsageError(f"--where names {column} twice. List its values once: {column}=A,B")
        wanted[column] = values.split(",")
    return wanted


def dataset(
    data: Path | Sequence[Path],
    sample_rate: float | None,
    channel: Sequence[str] | None,
    where: Sequence[str] | None,
    **columns: object,
) -> "Dataset":
    from judder.data import Dataset
    from judder.data.dataset import with_columns

    wanted = conditions(where)
    found = Dataset(data)
    chosen = found.where(**wanted) if wanted else found
    return Dataset(with_columns(chosen, columns), sample_rate=sample_rate, channel=channel)


def entries(
    data: Sequence[Path],
    sample_rate: float | None,
    channel: Sequence[str] | None,
    where: Sequence[str] | None,
) -> "list[Entry]":
    """As `dataset`, but a bad manifest or an empty folder fails alone, in its place in the list."""
    from judder.data import Entry

    found: list[Entry] = []
    for path in data:
        try:
            found += dataset(path, sample_rate, channel, where)
        except DataError as error:
            found.append(Entry(path, error=str(error)))
    return found


def model(name: str) -> "Model":
    from judder.model import load
    from judder.model.builtin import bearing_model

    return bearing_model() if name == "bearing" and not Path(name).is_file() else load(name)


def check_report(path: Path | None) -> None:
    """Fail before the work if the report could not be written, or would replace someone's data."""
    from judder.files import writable

    if path and writable(path).exists() and path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path} exists and is not an HTML file. Write the report elsewhere.")
