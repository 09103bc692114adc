"""Deletes visitors' old files, and returns freed memory to the system.

Gradio deletes only the files that it has handed out, leaves their folders, and sets no limit to
their total size.
"""

import contextlib
import logging
import math
import os
import sys
import threading
import time
from pathlib import Path

import gradio as gr
from gradio.utils import LRUCache, get_upload_folder

from styleforge.errors import StyleForgeError
from styleforge.runtime.memory import trim_heap
from styleforge.web.memo import Cache

log = logging.getLogger(__name__)

KEEP_SECONDS = 3600
MAX_PUBLIC_BYTES = 8 * 2**30
INTERVAL_SECONDS = 30


def claim_folder() -> None:
    """Points Gradio at a subfolder that no other app uses. Call this before building a page."""
    if (shared := Path(get_upload_folder())).name != "styleforge":
        os.environ["GRADIO_TEMP_DIR"] = str(shared / "styleforge")


def disable_statistics() -> None:
    """Stops Gradio from summarising its last 10,000 events after each event.

    Call this before building a page.
    """
    os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", "1")
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))


def bound_queue_records(page: gr.Blocks) -> None:
    """Bounds a record that Gradio would keep for ever for each call of the API.

    This is our one use of its private state. The bound is that of the messages that go with it.
    """
    page._queue.pending_event_ids_session = LRUCache(2000)


class Janitor:
    def __init__(self, page: gr.Blocks, is_public: bool, cache: Cache) -> None:
        self._page, self._folder, self._cache = page, Path(get_upload_folder()), cache
        self._max_bytes = MAX_PUBLIC_BYTES if is_public else math.inf
        self._keep = keep_seconds()
        self._interval = min(INTERVAL_SECONDS, self._keep / 4)

    def start(self) -> None:
        threading.Thread(target=self._loop, name="janitor", daemon=True).start()

    def delete_old_files(self) -> None:
        """Deletes expired files, and the oldest of the rest while their total is too large."""
        total, now = 0, time.time()
        for changed, size, path in sorted(self._contents(), reverse=True):
            total += size
            with contextlib.suppress(OSError):  # The path is gone, or is a non-empty folder.
                if path.is_dir() and now - changed > self._interval:
                    path.rmdir()
                elif now - changed > self._keep or total > self._max_bytes:
                    path.unlink()
        for known in self._page.temp_file_sets:
            known -= {file for file in known.copy() if not Path(file).exists()}

    def sweep(self) -> None:
        """Does each chore, even if another fails."""
        for chore in (self.delete_old_files, self._cache.expire, trim_heap):
            try:
                chore()
            except Exception:
                log.exception("The server could not clear up.")

    def _loop(self) -> None:
        while self._page.is_running:
            time.sleep(self._interval)
            self.sweep()

    def _contents(self) -> list[tuple[float, int, Path]]:
        found = []
        for folder, folders, files in os.walk(self._folder):
            for path in (Path(folder, name) for name in [*folders, *files]):
                with contextlib.suppress(OSError):
                    status = path.lstat()
                    found.append((status.st_mtime, status.st_size, path))
        return found


def keep_seconds() -> int:
    text = os.environ.get("STYLEFORGE_KEEP_SECONDS") or str(KEEP_SECONDS)
    if not text.isdecimal() or int(text) < 1:
        raise StyleForgeError(
            f"STYLEFORGE_KEEP_SECONDS must be a whole number above 0, not {text!r}."
        )
    return int(text)
