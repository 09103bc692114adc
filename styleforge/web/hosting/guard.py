"""The checks that a request must pass before any handler sees it."""

import html
import math
import reprlib
import shutil
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.processing_utils import check_all_files_in_cache
from gradio_client import utils as files
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from styleforge.files import atomic_path
from styleforge.web.hosting.limits import Limits
from styleforge.web.publishing import renew

FILES_PER_UPLOAD = 4
"""An upload of many photos may total this many times the size limit of one file."""
MAX_MESSAGE_BYTES = 8 * 2**20
"""The size limit of any other request."""
STYLIZE_ROUTE = "/v1/stylize"
"""This route limits its own body, on every server."""


def check_files(inputs: Any, limits: Limits) -> None:
    """Refuses the inputs unless every file that they name is an upload.

    Gradio checks only the inputs that are marked as files, and fetches any URL, however large. It
    may also fail without a word on a name that begins with a dot, so such an upload is renamed.
    """

    def check(file: dict[str, Any]) -> None:
        if files.is_http_url_like(file["path"]):
            if limits.is_public:
                raise _refusal("This server fetches no URLs; upload the file.")
        elif not renew(file["path"]):
            raise _refusal("The server no longer has that file; upload it again.")
        elif (upload := Path(file["path"])).name.startswith("."):
            with atomic_path(renamed := upload.with_name(f"file{upload.name}")) as copy:
                shutil.copyfile(upload, copy)
            file["path"] = str(renamed)

    try:
        check_all_files_in_cache(inputs)
    except gr.Error:
        raise _refusal("That file was not uploaded to this server.") from None
    files.traverse(inputs, check, files.is_file_obj)


def check_kind(block: Any, value: Any) -> None:
    """Refuses a value that its component would misread, or fail on without a word."""
    if value is None:
        return
    if isinstance(block, gr.File):
        wanted, is_right = "an uploaded file", files.is_file_obj_with_meta(value)
    elif isinstance(block, gr.Number) and block.precision is not None:
        wanted, is_right = (
            "a whole number",
            isinstance(value, int | float) and abs(value) < math.inf,
        )
    elif isinstance(block, gr.Checkbox):
        wanted, is_right = "true or false", value in (True, False)
    else:
        return
    if not is_right:
        message = f"{block.label} must be {wanted}, not {reprlib.repr(value)}."
        raise _refusal(html.escape(message, quote=False))


def middleware(limits: Limits) -> list[Middleware]:
    return [Middleware(_BodyLimit, limits)] if limits.is_public else []


class _BodyLimit:
    """Gradio limits each uploaded file, but neither their sum nor any other request."""

    def __init__(self, app: ASGIApp, limits: Limits) -> None:
        uploads = RequestBodyLimitMiddleware(app, FILES_PER_UPLOAD * limits.upload_mb * 2**20)
        self._by_path: dict[str, ASGIApp] = {"/gradio_api/upload": uploads, STYLIZE_ROUTE: app}
        self._others = RequestBodyLimitMiddleware(app, MAX_MESSAGE_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._by_path.get(scope.get("path", ""), self._others)(scope, receive, send)


def _refusal(message: str) -> gr.Error:
    return gr.Error(message, title="Could not open it", print_exception=False)
