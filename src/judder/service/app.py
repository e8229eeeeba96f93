"""The HTTP interface, and the live page."""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from judder import __version__
from judder.data import Entry
from judder.errors import JudderError
from judder.service import exports, openapi
from judder.service.engine import Engine
from judder.service.guard import Guard, refusal
from judder.service.history import Row
from judder.service.uploads import Uploads
from judder.service.wire import RefusedError, block_of, json_fields
from judder.transforms import spectrogram

_STATIC = Path(__file__).with_name("static")
_STREAM = "/v1/streams/{name:path}"
_Alarm = Annotated[int, InPath(ge=0, lt=2**53)]
_Limit = Annotated[int, Query(ge=1, le=10_000)]


def create_app(
    engine: Engine,
    *,
    token: str | None = None,
    problems: Callable[[], list[str]] = list,
    banner: str | None = None,
) -> FastAPI:
    """``problems`` says what is wrong with the other inputs; ``banner`` heads the page."""
    app = FastAPI(title="Judder", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(JudderError, _refuse)
    app.add_exception_handler(HTTPException, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.add_exception_handler(ClientDisconnect, _refuse)
    model, history, uploads = engine.model, engine.history, Uploads(engine.model.card.columns)

    @contextmanager
    def noting_refusals(name: str) -> Iterator[None]:
        try:
            yield
        except JudderError as error:
            engine.refused(name, error)
            raise

    def status_of(name: str) -> Row:
        if not (status := engine.statuses.get(name)):
            raise RefusedError(404, f"There is no stream named {name!r}.")
        return status

    def all_problems() -> list[str]:
        return [*filter(None, [engine.trouble]), *problems()]

    @app.post(f"{_STREAM}/blocks", openapi_extra=openapi.BLOCK)
    async def push_block(name: str, request: Request) -> Response:
        """Send a stream's next samples; its first block makes the stream. The reply lists the
        events that they caused, which are on disk by then."""
        with noting_refusals(name):
            fields, body = dict(request.query_params), await request.body()
            kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if kind == "application/json":
                block = block_of(fields | json_fields(body), None)
            elif kind == "application/octet-stream":
                block = block_of(fields, body)
            else:
                raise RefusedError(
                    415, "Set Content-Type to application/json or application/octet-stream."
                )
            return _json(await asyncio.wrap_future(engine.push(name, block, len(body))))

    @app.post(f"{_STREAM}/recordings", openapi_extra=openapi.FILE)
    async def push_recording(name: str, request: Request) -> Response:
        """Send a stream's next whole recording, which gets one answer."""
        with noting_refusals(name):
            return _json(await uploads.answer(request, partial(engine.push_recording, name)))

    @app.post("/v1/predict", openapi_extra=openapi.FILE)
    async def predict(request: Request) -> Response:
        """Answer for one file, as `judder predict --json` does. Nothing is kept."""

        def job(entry: Entry, file: str) -> Row:
            known = replace(entry, metadata=engine.defaults.under(entry))
            return model.predict(known).to_dict() | {"file": file}

        return _json(await uploads.answer(request, job))

    @app.get("/v1/streams")
    async def streams() -> Response:
        """Every stream, with its state, its open alarm and its latest answer."""
        return _json(list(engine.statuses.values()))

    @app.get(f"{_STREAM}/results")
    def results(
        name: str, after: Annotated[int | None, Query(ge=0, lt=2**53)] = None, limit: _Limit = 1000
    ) -> Response:
        """A stream's latest answers, oldest first; or those that follow the id `after`."""
        status_of(name)
        return _json(history.results(name, after=after, limit=limit))

    @app.get(f"{_STREAM}/trend")
    def trend(name: str, span_s: Annotated[float, Query(ge=1, le=1e9)] = 600) -> Response:
        """Mean score, level and wear over the last `span_s` seconds, at about 150 times."""
        status_of(name)
        return _json(history.trend(name, span_s))

    @app.get(f"{_STREAM}/spectrum")
    def spectrum(name: str) -> Response:
        """The power spectral density of the first channel's latest signal, in dB; null if
        there has been no answer since the server started."""
        status_of(name)
        monitor = engine.monitors.get(name)
        if not (monitor and (piece := monitor.piece) and piece.context.shape[1] >= 8):
            return _json(None)
        samples, rate = piece.context[0, -16384:] * piece.scale, piece.signal.require_rate()
        n_fft = min(2048, 2 ** int(math.log2(len(samples))))
        db = spectrogram(samples - samples.mean(), n_fft=n_fft, hop=n_fft // 2, sample_rate=rate)
        mean = 10 * np.log10(np.mean(10 ** (db.astype(float) / 10), axis=1))
        about = {"channel": piece.signal.channels[0], "unit": piece.signal.units[0]}
        return _json(about | {"step_hz": rate / n_fft, "db": mean.round(1).tolist()})

    @app.get(_STREAM)
    async def stream(name: str) -> Response:
        """One stream, as in the list."""
        return _json(status_of(name))

    @app.delete(_STREAM, status_code=204)
    def remove(name: str) -> None:
        """Forget a stream's state, and clear its alarm. Its history stays until it expires."""
        status_of(name)
        engine.remove(name)

    @app.get("/v1/alarms")
    def alarms(stream: str | None = None, open: bool = False, limit: _Limit = 1000) -> Response:
        """Alarms, newest first."""
        return _json(history.alarms(stream, only_open=open, limit=limit))

    @app.post("/v1/alarms/{id}/acknowledge")
    def acknowledge(id: _Alarm) -> Response:
        """Say that someone has seen an alarm. It stays open until the fault is gone."""
        return _json(engine.acknowledge(id))

    @app.get("/v1/alarms/{id}/recording", response_class=Response)
    def recording(id: _Alarm) -> Response:
        """The signal that raised an alarm, as a Parquet file."""
        if not (signal := history.signal(id)):
            raise RefusedError(404, f"There is no recording of alarm {id}.")
        return _download(iter([signal]), exports.signal_name(id), "application/vnd.apache.parquet")

    @app.get("/v1/alarms.zip", response_class=Response)
    def alarms_zip(stream: str | None = None) -> Response:
        """Alarms' signals, with a manifest."""
        return _download(exports.alarms_zip(history, stream), "alarms.zip", "application/zip")

    @app.get("/v1/alarms.csv", response_class=Response)
    def alarms_csv(stream: str | None = None) -> Response:
        """Every alarm, for a spreadsheet."""
        return _download(exports.alarms_csv(history, stream), "alarms.csv", "text/csv")

    @app.get("/v1/results.csv", response_class=Response)
    def results_csv(stream: str | None = None) -> Response:
        """Every answer, for a spreadsheet."""
        return _download(exports.results_csv(history, stream), "results.csv", "text/csv")

    @app.get("/v1/server")
    async def server() -> Response:
        """The model, the labels that raise an alarm, and the latest input that was refused."""
        about: Row = {"model": model.card.preset, "labels": model.labels, "banner": banner}
        about |= {
            "alarm_on": engine.policy.alarm_on,
            "version": __version__,
            "task": model.card.task,
            "whole": model.card.whole_recordings,
            "inputs": model.card.columns,
        }
        now = {"time": time.time(), "problems": all_problems(), "refusals": list(engine.refusals)}
        return _json(about | now)

    @app.get("/healthz")
    async def health() -> Response:
        """200 if it can answer, or 503 while the history cannot be written."""
        status = "failing" if engine.trouble else "degraded" if all_problems() else "ok"
        return _json({"status": status}, 503 if engine.trouble else 200)

    @app.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return HTMLResponse(openapi.page(app.openapi()))

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


def _download(chunks: Iterator[str] | Iterator[bytes], name: str, kind: str) -> Response:
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks, media_type=kind, headers=headers)


async def _refuse(_: Request, error: Exception) -> Response:
    """Every refusal has one shape: a status, and an ``error`` that names the cause."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return refusal(RefusedError(422, f"Wrong {first['loc'][-1]}: {first['msg']}."))
    if isinstance(error, HTTPException):
        return refusal(RefusedError(error.status_code, f"{error.detail}. See /docs."))
    return refusal(error if isinstance(error, JudderError) else RefusedError(400, "Cut short."))
