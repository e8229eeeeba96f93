"""The table of commands, and the message and exit status of each kind of failure."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from judder import __version__
from judder.cli import data, learning, prediction, serving, studies
from judder.cli.output import NoteHandler, complain
from judder.errors import JudderError, UsageError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    learning.demo,
    data.inspect,
    data.manifest,
    data.fetch,
    learning.train,
    learning.evaluate,
    prediction.predict,
    prediction.diagnose,
    serving.serve,
    serving.replay,
    studies.reproduce,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"judder {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tell a machine's condition from its raw sensor signals.

    Exit status: 0 done, 1 some input failed, 2 wrong usage.
    """


def run(arguments: Sequence[str] | None) -> None:
    logger, handler = logging.getLogger("judder"), NoteHandler()
    logger.addHandler(handler)
    try:
        app(arguments, prog_name="judder")
    except JudderError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        complain(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        sys.exit(1)
    except MemoryError:
        complain("There is not enough memory for this job.")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
