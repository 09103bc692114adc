"""The plain HTTP API: POST /v1/stylize, GET /v1/styles and GET /healthz. See docs/http.md."""

import asyncio
import json
import logging
import re
import reprlib
import shutil
from pathlib import Path, PurePosixPath
from typing import Any, cast

import gradio as gr
from gradio.context import LocalContext
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import Message

import styleforge
from styleforge.errors import Exhausted, StyleForgeError, TooLarge
from styleforge.files import slug
from styleforge.pipeline.controls import CONTROLS
from styleforge.runtime.backends import planned_backend, unavailable_reason
from styleforge.runtime.devices import device_name
from styleforge.styles.store import describe_styles
from styleforge.web.actions import Actions
from styleforge.web.calls import FIELDS, PICTURE, Answer, answer_call
from styleforge.web.hosting.fair_queue import QueueFull, address_of
from styleforge.web.hosting.guard import STYLIZE_ROUTE
from styleforge.web.hosting.runner import NoGpu
from styleforge.web.publishing import FORMATS, new_folder
from styleforge.web.replies import FAILED, exhaustion_explained

log = logging.getLogger(__name__)

MAX_FILES = sum(kind is Path for kind, _ in FIELDS.values())
MAX_TEXT_BYTES = 2**20
_PARSERS: dict[type, tuple[TypeAdapter[Any], str]] = {
    str: (TypeAdapter(str), "text"),
    int: (TypeAdapter(int), "a whole number"),
    float: (TypeAdapter(float), "a number"),
    bool: (TypeAdapter(bool), "true or false"),
}
_NO_PHOTO = "Send a photo in a multipart form, as curl does with -F image=@photo.jpg -F style=kiss."
_REPORT = "StyleForge-Report"


def routes(actions: Actions) -> list[BaseRoute]:
    async def stylize(request: Request) -> Response:
        try:
            with exhaustion_explained():
                return await _stylize(actions, request)
        except StyleForgeError as error:
            return _refusal(error)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception:
            log.exception("A call of %s failed.", STYLIZE_ROUTE)
            return JSONResponse({"error": FAILED}, 500)

    def styles(request: Request) -> Response:
        return JSONResponse(describe_styles())

    async def health(request: Request) -> Response:
        """It waits in no queue and borrows no GPU, so a busy server still answers at once."""
        why_not = unavailable_reason(device := actions.runner.device)
        facts = {"device": device_name(device), "backend": planned_backend("auto", why_not)}
        return JSONResponse({"status": "ok", "version": styleforge.__version__, **facts})

    v1 = Starlette(
        routes=[Route("/stylize", stylize, methods=["POST"]), Route("/styles", styles)],
        exception_handlers={HTTPException: _no_route},
    )
    return [Mount("/v1", v1), Route("/healthz", health)]


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = "The routes here are POST /v1/stylize and GET /v1/styles."
    return JSONResponse({"error": message}, error.status_code, error.headers)


async def _stylize(actions: Actions, request: Request) -> Response:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise StyleForgeError(_NO_PHOTO)
    actions.pictures.check(address_of(request))  # A call that has no place uploads nothing.
    folder = new_folder()
    try:
        given = await _read_fields(request, folder, actions.runner.limits.upload_mb)
        files, report = await _answer_unless_disconnected(actions, given, request)
    finally:
        await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)
    file = Path(files[report["backend"]])
    return FileResponse(
        file,
        filename=file.name,
        content_disposition_type="inline",
        headers={_REPORT: json.dumps(report), "Access-Control-Expose-Headers": _REPORT},
        background=BackgroundTask(shutil.rmtree, file.parent, ignore_errors=True),
    )


async def _answer_unless_disconnected(
    actions: Actions, given: dict[str, Any], request: Request
) -> Answer:
    """A caller who gives up while waiting loses the place in the queue, and spends no quota."""
    # `spaces` reads whose quota to charge from the headers of Gradio's current request.
    LocalContext.request.set(caller := gr.Request(cast(Any, request)))
    answer = asyncio.ensure_future(answer_call(actions, given, caller, timing_seconds=0))
    disconnect = asyncio.ensure_future(request.receive())  # No other message follows the body.
    try:
        await asyncio.wait([answer, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        disconnect.cancel()


async def _read_fields(request: Request, folder: Path, upload_mb: int) -> dict[str, Any]:
    """Returns every field's value, and saves the uploads in `folder`."""
    given: dict[str, Any] = {}
    try:
        async with _bounded(request, upload_mb).form(max_fields=2 * len(FIELDS)) as form:
            for name, value in [*request.query_params.multi_items(), *form.multi_items()]:
                if name not in FIELDS:
                    known = ", ".join(FIELDS)
                    raise StyleForgeError(f"There is no field {reprlib.repr(name)}; use {known}.")
                if name in given:
                    raise StyleForgeError(f"The field {name} is given twice.")
                # A browser's form also sends the fields that were left empty.
                if isinstance(value, str) and value:
                    given[name] = _parse(name, value)
                elif isinstance(value, UploadFile) and (value.filename or value.size):
                    given[name] = await run_in_threadpool(_save, name, value, folder, upload_mb)
    except HTTPException as error:
        raise StyleForgeError(f"The form cannot be read. {error.detail}") from None
    if "image" not in given:
        raise StyleForgeError(_NO_PHOTO)
    given = {name: default for name, (_, default) in FIELDS.items()} | given
    given["max_side"] = given["max_side"] or None
    given["format"] = given["format"].lower().replace("jpg", "jpeg")
    if given["format"] not in FORMATS:
        raise StyleForgeError(f"format must be {' or '.join(FORMATS)}.")
    return given


def _bounded(request: Request, upload_mb: int) -> Request:
    """Limits the body's size, stated or not. Starlette's own limit would answer in plain text."""
    most, received = MAX_FILES * upload_mb * 2**20 + MAX_TEXT_BYTES, 0
    too_large = TooLarge(f"The request is too large; this server takes {upload_mb} MB a file.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        if (received := received + len(message.get("body", b""))) > most:
            raise too_large
        return message

    return Request(request.scope, receive)


def _parse(name: str, text: str) -> Any:
    if (kind := FIELDS[name][0]) is Path:
        raise StyleForgeError(f"{name} must be a file, as in curl's -F {name}=@picture.jpg.")
    parser, wanted = _PARSERS[kind]
    words = CONTROLS[name].words if name in CONTROLS else ()
    try:
        return text if text in words else parser.validate_strings(text)
    except ValidationError:
        wanted = " or ".join([wanted, *words])
        raise StyleForgeError(f"{name} must be {wanted}, not {reprlib.repr(text)}.") from None


def _save(name: str, upload: UploadFile, folder: Path, upload_mb: int) -> str:
    if FIELDS[name][0] is not Path:
        hint = f"; send a picture as {PICTURE}" * (name == "style")
        raise StyleForgeError(f"{name} must be text, not a file{hint}.")
    if (upload.size or 0) > upload_mb * 2**20:
        raise TooLarge(f"{name} is larger than {upload_mb} MB; save a smaller copy, or a JPEG.")
    # Messages and the result are named after the upload, so its name is kept as far as is safe.
    sent = PurePosixPath(upload.filename or "")
    suffix = sent.suffix if re.fullmatch(r"\.\w{1,8}", sent.suffix) else ""
    (file := folder / name / f"{slug(sent.stem, name)}{suffix}").parent.mkdir(parents=True)
    with file.open("wb") as copy:
        shutil.copyfileobj(upload.file, copy)
    return str(file)


def _refusal(error: StyleForgeError) -> Response:
    message, status, headers = str(error), 400, {}
    if isinstance(error, TooLarge):
        status = 413
    elif isinstance(error, QueueFull):
        status, headers = 429, {"Retry-After": "1"}
    elif isinstance(error, NoGpu):
        status, message = 429, f"{error} With on_cpu=true it is painted on the CPU."
    elif isinstance(error, Exhausted):
        status = 503
    return JSONResponse({"error": message}, status, headers)
