"""Sources of signal beside HTTP."""

import threading
from abc import ABC, abstractmethod
from typing import Protocol, Self


class Feed(Protocol):
    """It runs while it is entered. ``problem`` says what is wrong with it, while something is."""

    problem: str | None

    def __enter__(self) -> object: ...
    def __exit__(self, *_: object) -> None: ...


class ThreadFeed(ABC):
    """An input with a thread of its own."""

    problem: str | None = None

    def __enter__(self) -> Self:
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    @abstractmethod
    def _run(self) -> None:
        """Feed the engine until ``_stop`` is set."""
