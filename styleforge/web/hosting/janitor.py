"""Deletes visitors' old files and sessions, and returns freed memory to the system.

Gradio deletes only the files that it has handed out, leaves their folders, sets no limit to their
total size, and keeps a session for each call of the API.
"""

import contextlib
import ctypes
import datetime
import math
import os
import platform
import sys
import threading
import time
from pathlib import Path

import gradio as gr
from gradio.utils import get_upload_folder

from styleforge.errors import StyleForgeError
from styleforge.web.memo import Cache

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
        blocks = self._page.blocks.values()
        for example in {file for block in blocks for file in block.keep_in_cache}:
            with contextlib.suppress(OSError):
                os.utime(example)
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

    def drop_old_sessions(self) -> None:
        """Drops the API's sessions, which hold no state, and those of long-closed pages."""
        holder, queue, now = self._page.state_holder, self._page._queue, datetime.datetime.now()
        with holder.lock:
            for key, session in holder.session_data.copy().items():
                idle = (now - holder.time_last_used.get(key, now)).total_seconds()
                is_over = session.is_closed and idle > self._keep
                if is_over or (not session.state_data and idle > self._interval):
                    del holder.session_data[key], holder.time_last_used[key]
                    if not queue.pending_event_ids_session.get(key):  # No reply is still unread.
                        queue.pending_event_ids_session.pop(key, None)
                        queue.pending_messages_per_session.pop(key, None)

    def _loop(self) -> None:
        while self._page.is_running:
            time.sleep(self._interval)
            self.delete_old_files()
            self.drop_old_sessions()
            self._cache.expire()
            _return_memory()

    def _contents(self) -> list[tuple[float, int, Path]]:
        found = []
        for folder, folders, files in os.walk(self._folder):
            for path in (Path(folder, name) for name in [*folders, *files]):
                with contextlib.suppress(OSError):
                    status = path.lstat()
                    found.append((status.st_mtime, status.st_size, path))
        return found


def _return_memory() -> None:
    """Trims the heap. glibc keeps what each thread has freed, so their peaks would add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_seconds() -> int:
    text = os.environ.get("STYLEFORGE_KEEP_SECONDS") or str(KEEP_SECONDS)
    if not text.isdecimal() or int(text) < 1:
        raise StyleForgeError(
            f"STYLEFORGE_KEEP_SECONDS must be a whole number above 0, not {text!r}."
        )
    return int(text)
