"""The errors that Judder raises on purpose. Each message says what was found and what to do."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class JudderError(Exception):
    """Base of every error that is shown to a user without a traceback."""


class DataError(JudderError, ValueError):
    """A recording, manifest or data set cannot be used."""


class ModelError(JudderError, ValueError):
    """A model file cannot be read, or a model cannot be built."""


class UsageError(JudderError, ValueError):
    """An argument or option is wrong."""


class MissingExtraError(JudderError, ImportError):
    """An optional part of Judder is not installed."""


# The modules that each extra brings.
_LEARN = ("onnx", "sklearn", "skl2onnx", "joblib")
_TRAIN = (*_LEARN, "torch", "onnxscript", "safetensors")
_EXTRAS = {
    "learn": _LEARN,
    "train": _TRAIN,
    "baselines": (*_TRAIN, "timm", "torchvision"),
    "cluster": (*_LEARN, "distributed"),
    "serve": ("fastapi", "httpx", "paho", "prometheus_client", "python_multipart", "uvicorn"),
}


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which recording an error is about."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def installed(extra: str) -> bool:
    return all(map(find_spec, _EXTRAS[extra]))


def require(extra: str, job: str) -> None:
    """Raise with the install command unless an extra is there."""
    if not installed(extra):
        heavy = f" (The networks need PyTorch too. {_how_to_add('train')})" * (extra == "learn")
        raise MissingExtraError(f"{job} needs the {extra} extra. {_how_to_add(extra)}{heavy}")


def _how_to_add(extra: str) -> str:
    """From where Judder was installed, which pip records (PEP 610). It is not on PyPI."""
    from importlib.metadata import distributions

    for each in distributions(name="judder"):
        origin = json.loads(each.read_text("direct_url.json") or "{}")
        if vcs := origin.get("vcs_info"):
            url = origin["url"].replace("file:///", "file://localhost/")  # older pips need a host
            origin["url"] = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        if vcs or "archive_info" in origin:
            return f'Run: pip install "judder[{extra}] @ {origin["url"]}"'
    return f'In Judder\'s folder, run: pip install ".[{extra}]"'


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
