"""Answers the page: checks a form, queues its handler, and starts a job if that gives one."""

import asyncio
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

from pydantic import ValidationError

from styleforge.errors import StyleForgeError
from styleforge.timing.stopwatch import Stopwatch
from styleforge.web import adding, previews, replies
from styleforge.web.forms import FileForm, Form, JobForm, Look, Painting
from styleforge.web.hosting.fair_queue import FairQueue, QueueFull
from styleforge.web.hosting.janitor import keep_seconds
from styleforge.web.hosting.jobs import Jobs, Work
from styleforge.web.hosting.runner import Runner
from styleforge.web.memo import Cache, Memo
from styleforge.web.publishing import renew
from styleforge.web.replies import Reply
from styleforge.web.service import Visit
from styleforge.web.tabs import compare, learn, live, many, paint, sheet, speed, video

MAX_PICTURES = 64
"""The places for single pictures. Long jobs have their own."""
MAX_NEW_STYLES = 16


class Action(NamedTuple):
    form: type[Form]
    handler: Callable[[Visit, Any], Reply | Work]
    """A long job's handler checks the limits at once, and returns the work."""
    needs_gpu: bool = True


ACTIONS = {
    "photo": Action(FileForm, previews.photo, needs_gpu=False),
    "mask": Action(FileForm, previews.mask, needs_gpu=False),
    "style": Action(adding.StyleForm, adding.add, needs_gpu=False),
    "paint": Action(Painting, paint.paint),
    "compare": Action(Painting, compare.compare),
    "sheet": Action(sheet.SheetForm, sheet.start),
    "video": Action(video.VideoForm, video.start),
    "live": Action(Look, live.open_feed),
    "many": Action(many.ManyForm, many.start),
    "learn": Action(learn.LearnForm, learn.start),
    "speed": Action(speed.SpeedForm, speed.start),
}


class Actions:
    def __init__(self, runner: Runner, cache: Cache | None = None) -> None:
        self.runner, self._cache, limits = runner, cache, runner.limits
        self.pictures = FairQueue(
            "pictures", runner.concurrency_limit, MAX_PICTURES, limits.pictures_each
        )
        # A checkpoint may take a minute to open, for which no picture should wait.
        self._styles = FairQueue("new styles", 1, MAX_NEW_STYLES, limits.jobs_each)
        self.jobs = Jobs(limits.jobs_each, keep_seconds())
        self.borrowing = [n for n, each in ACTIONS.items() if each.needs_gpu and runner.borrows]
        """These must come through Gradio's queue, whose client proves whose quota is spent."""

    async def answer(self, name: str, body: str | bytes, address: str) -> Reply:
        if name not in ACTIONS:
            return {"error": "The server does not know this request; reload the page."}
        work = partial(self._handle, ACTIONS[name], body, address, Stopwatch())
        queue = self._styles if name == "style" else self.pictures
        try:
            queued = queue.submit(address, partial(replies.explained, work))
        except QueueFull as error:
            return {"error": str(error)}
        return await asyncio.wrap_future(queued)

    def _handle(self, action: Action, body: str | bytes, address: str, watch: Stopwatch) -> Reply:
        watch.lap("wait")
        uploads: list[str] = []
        try:
            form = action.form.model_validate_json(body, context=uploads)
        except ValidationError as error:
            first, *_ = error.errors()
            where = first["loc"][0] if first["loc"] else "form"
            raise StyleForgeError(f"The {where} cannot be used. {first['msg']}.") from error
        if missing := [each for each in uploads if not renew(each)]:
            return {"missing": missing}
        runner = self.runner.chosen(form.on_cpu)
        made = action.handler(Visit(runner, Memo(self._cache, form.visitor), watch), form)
        if isinstance(made, Generator):
            assert isinstance(form, JobForm)
            return self.jobs.start(form.token, address, made, uploads).report()
        return made
