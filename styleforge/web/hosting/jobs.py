"""Long jobs. Each runs on in the server under a token, whatever becomes of the connection."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, wait
from contextvars import ContextVar
from functools import partial

from cachetools import TTLCache

from styleforge.web import readouts, replies
from styleforge.web.hosting.fair_queue import FairQueue
from styleforge.web.publishing import renew
from styleforge.web.replies import Reply

MAX_RUNNING, MAX_PLACES = 3, 32
MAX_KNOWN = 4096
PATIENCE_SECONDS = 300
"""A job is stopped once nobody has asked after it for this long."""

Work = Generator[str | Reply, None, Reply]
"""It yields its progress, of which a string is the status, and returns its result."""
Submit = Callable[[Callable[[], Reply]], Future[Reply]]

_current: ContextVar["Job | None"] = ContextVar("job", default=None)


class Stopped(Exception):
    """This is thrown into a job's work, which may catch it and return what it has so far."""


def raise_if_stopped() -> None:
    """Lets a job end between two reports of its progress. It does nothing outside a job."""
    if (job := _current.get()) and (why := job.why_stopped()):
        raise Stopped(why)


class Job:
    def __init__(self, submit: Submit, work: Work, uploads: Sequence[str], patience: float) -> None:
        self._uploads, self._patience = list(uploads), patience
        self._progress: Reply = {"status": readouts.note("Waiting for a turn.")}
        self._asked, self._is_cancelled = time.monotonic(), False
        self.future = submit(lambda: replies.explained(lambda: self._run(work)))
        self.future.add_done_callback(lambda _: self._uploads.clear())

    def report(self) -> Reply:
        """Returns its progress or its result, and keeps it and its uploads alive."""
        if self.future.done():
            return {"stopped": "Stopped."} if self.future.cancelled() else self.future.result()
        self._asked = time.monotonic()
        for upload in self._uploads:
            renew(upload)
        return {**self._progress, "running": True}

    def cancel(self) -> None:
        self._is_cancelled = True
        self.future.cancel()

    def why_stopped(self) -> str | None:
        if time.monotonic() - self._asked > self._patience:
            return "Stopped, since the page was away for too long."
        return "Stopped." if self._is_cancelled else None

    def _run(self, work: Work) -> Reply:
        _current.set(self)
        try:
            while True:
                why = self.why_stopped()
                made = work.throw(Stopped(why)) if why else next(work)
                self._progress = {"status": made} if isinstance(made, str) else made
        except StopIteration as end:
            return end.value
        except Stopped as stop:
            return {"stopped": str(stop)}


class Jobs:
    def __init__(self, share: float, keep_seconds: float) -> None:
        self._queue = FairQueue("long jobs", MAX_RUNNING, MAX_PLACES, share)
        self._known: TTLCache[str, Job] = TTLCache(MAX_KNOWN, keep_seconds)
        self._patience = min(PATIENCE_SECONDS, keep_seconds)
        self._lock = threading.RLock()

    def start(self, token: str, address: str, work: Work, uploads: Sequence[str] = ()) -> Job:
        """A known token gives its job, so a page may repeat a start whose answer was lost."""
        with self._lock:
            if (job := self.find(token)) is None:
                submit = partial(self._queue.submit, address)
                job = self._known[token] = Job(submit, work, uploads, self._patience)
            return job

    def find(self, token: str) -> Job | None:
        with self._lock:
            if job := self._known.get(token):
                self._known[token] = job  # This postpones its expiry.
            return job

    def stop(self) -> None:
        """Cancels every job, and waits until they have cleared up."""
        with self._lock:
            known = list(self._known.values())
        for job in known:
            job.cancel()
        wait([job.future for job in known if not job.future.cancelled()])
