"""Whole files that arrive over HTTP."""

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from anyio import CapacityLimiter, to_thread
from starlette.datastructures import UploadFile
from starlette.requests import Request

from judder.data import Entry
from judder.errors import DataError
from judder.io import FORMATS
from judder.monitor.settings import MAX_SETTINGS, StreamSettings
from judder.service.history import Row
from judder.service.wire import MAX_NAME, RefusedError

MAX_WAITING = 64

Job = Callable[[Entry, str], Row]  # given a file and the sender's name for it


class Uploads:
    """Reads one file at a time, so that files leave a core to the streams."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._limiter, self._inputs = CapacityLimiter(1), inputs

    async def answer(self, request: Request, job: Job) -> Row:
        if self._limiter.statistics().tasks_waiting >= MAX_WAITING:
            raise RefusedError(429, "Too many files are waiting. Send this one again shortly.")
        async with request.form(max_files=1, max_fields=MAX_SETTINGS) as form:
            if not isinstance(file := form.get("file"), UploadFile):
                raise DataError("Send the recording as the multipart field 'file'.")
            fields = {key: form.getlist(key) for key in form if key != "file"}
            given = dict(request.query_params) | {k: v for k, v in fields.items() if any(v)}
            name = (file.filename or "the file")[:MAX_NAME]
            known = StreamSettings().taking(given, name, self._inputs)
            return await to_thread.run_sync(_answer, file, name, known, job, limiter=self._limiter)


def _answer(file: UploadFile, name: str, known: StreamSettings, job: Job) -> Row:
    """Of the sender's name, the copy gets only what readers go by: a known suffix and a number."""
    bare = re.sub(r"\.(gz|bz2|xz)$", "", name)
    stem, suffix = PurePath(bare).stem, PurePath(bare).suffix.lower()
    packed = "" if bare == name else ".gz"  # its first bytes tell which compression
    with tempfile.TemporaryDirectory() as folder:
        safe = stem if stem.isascii() and stem.isdecimal() else "upload"
        path = Path(folder, safe + suffix * (suffix in FORMATS) + packed)
        with path.open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        try:
            return job(Entry(path, known), name)
        except DataError as error:
            raise DataError(str(error).replace(str(path), name)) from None
