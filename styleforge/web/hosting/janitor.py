"""Clearing up after visitors: their files, their sessions and the memory that they have used.

Gradio deletes only the files that it has handed out, leaves their folders, sets no limit to their
sum, and keeps a session for each call of the API.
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

KEEP_SECONDS = 3600
MAX_PUBLIC_BYTES = 8 * 2**30
ROUND_SECONDS = 30


def claim_folder() -> None:
    """Before a page is built: a folder within Gradio's, which other apps' files stay out of."""
    if (shared := Path(get_upload_folder())).name != "styleforge":
        os.environ["GRADIO_TEMP_DIR"] = str(shared / "styleforge")


def keep_no_statistics() -> None:
    """Before a page is built. Gradio would go through its last 10,000 events after each one."""
    os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", "1")
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(sys.maxsize))


class Janitor:
    def __init__(self, page: gr.Blocks, is_public: bool) -> None:
        self._page, self._folder = page, Path(get_upload_folder())
        self._max_bytes = MAX_PUBLIC_BYTES if is_public else math.inf
        self._keep = keep_seconds()
        self._round = min(ROUND_SECONDS, self._keep / 4)

    def start(self) -> None:
        threading.Thread(target=self._go_round, name="janitor", daemon=True).start()

    def sweep_files(self) -> None:
        """Those that are too old, and the oldest of the rest while they weigh too much."""
        blocks = self._page.blocks.values()
        for example in {file for block in blocks for file in block.keep_in_cache}:
            with contextlib.suppress(OSError):
                os.utime(example)
        total, now = 0, time.time()
        for changed, size, path in sorted(self._contents(), reverse=True):
            total += size
            with contextlib.suppress(OSError):  # it is gone, or a folder that is not empty
                if path.is_dir() and now - changed > self._round:
                    path.rmdir()
                elif now - changed > self._keep or total > self._max_bytes:
                    path.unlink()
        for known in self._page.temp_file_sets:
            known -= {file for file in known.copy() if not Path(file).exists()}

    def sweep_sessions(self) -> None:
        """Those of the API, which hold nothing, and those of pages that were closed long ago."""
        holder, queue, now = self._page.state_holder, self._page._queue, datetime.datetime.now()
        with holder.lock:
            for key, session in holder.session_data.copy().items():
                idle = (now - holder.time_last_used.get(key, now)).total_seconds()
                is_over = session.is_closed and idle > self._keep
                if is_over or (not session.state_data and idle > self._round):
                    del holder.session_data[key], holder.time_last_used[key]
                    if not queue.pending_event_ids_session.get(key):  # or an answer is owed
                        queue.pending_event_ids_session.pop(key, None)
                        queue.pending_messages_per_session.pop(key, None)

    def _go_round(self) -> None:
        while self._page.is_running:
            time.sleep(self._round)
            self.sweep_files()
            self.sweep_sessions()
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
    """glibc keeps what each of the server's threads has freed, so all their peaks would add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_seconds() -> int:
    text = os.environ.get("STYLEFORGE_KEEP_SECONDS") or str(KEEP_SECONDS)
    if not text.isdecimal() or int(text) < 1:
        raise StyleForgeError(
            f"STYLEFORGE_KEEP_SECONDS must be a whole number above 0, not {text!r}."
        )
    return int(text)
