"""The command line. It parses and prints; each command imports its heavy parts when it runs."""

import signal
import sys
from collections.abc import Sequence

_INTERRUPTED = 128 + signal.SIGINT  # the status that shells give Ctrl-C


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Ctrl-C ends it quietly, even while libraries are still loading."""
    pressed = False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    # A program that passes its own arguments keeps its own handler, and so does a background job.
    if arguments is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from judder.cli.app import run

        run(arguments)
    except (KeyboardInterrupt, Exception) as error:
        # An extension module that is interrupted as it loads raises an error of its own instead.
        if pressed or isinstance(error, KeyboardInterrupt):
            sys.exit(_INTERRUPTED)
        raise
    finally:
        if arguments is None:  # nothing is left to tidy, and Python's shutdown would print it
            signal.signal(signal.SIGINT, signal.SIG_DFL)
