import os
import threading
import time
from pathlib import Path

import gradio as gr
import pytest
import torch

from styleforge import StyleForgeError
from styleforge.web import publishing
from styleforge.web.hosting import janitor
from styleforge.web.memo import Cache

CACHE = Cache(torch.device("cpu"), 1)


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    janitor.claim_folder()
    with gr.Blocks(analytics_enabled=False) as page:
        page.output = gr.File()
    return page


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return Path(path)


def test_old_files_go_and_then_their_folders(page, tmp_path):
    old, young = (aged(publishing.publish_bytes(b"a", "a.png"), age) for age in (3700, 3500))
    (tmp_path / "theirs").touch()
    theirs = aged(tmp_path / "theirs", 9999)
    page.output.temp_files.add(str(old))
    janitor.Janitor(page, False, CACHE).delete_old_files()
    assert [each.exists() for each in (old, young, theirs)] == [False, True, True]
    assert str(old) not in page.output.temp_files
    aged(old.parent, 60)
    janitor.Janitor(page, False, CACHE).delete_old_files()
    assert not old.parent.exists()
    assert [publishing.renew(str(each)) for each in (old, young, theirs)] == [False, True, False]


def test_a_public_server_keeps_only_so_much(page, monkeypatch):
    monkeypatch.setattr(janitor, "MAX_PUBLIC_BYTES", 5 * 2**20)
    files = [aged(publishing.publish_bytes(bytes(2**21), "a"), age) for age in (30, 20, 10)]
    janitor.Janitor(page, True, CACHE).delete_old_files()
    assert [each.exists() for each in files] == [False, True, True]


def test_it_goes_on_after_an_exception(page, monkeypatch, caplog):
    monkeypatch.setenv("STYLEFORGE_KEEP_SECONDS", "1")
    sweeps = threading.Semaphore(0)
    monkeypatch.setattr(janitor.Janitor, "delete_old_files", lambda self: 1 / 0)
    monkeypatch.setattr(janitor, "trim_heap", sweeps.release)
    page.is_running = True
    janitor.Janitor(page, False, CACHE).start()
    assert sweeps.acquire(timeout=60) and sweeps.acquire(timeout=60)
    page.is_running = False
    assert "ZeroDivisionError" in caplog.text


def test_the_record_that_we_bound_is_still_gradios(page):
    assert page.queue()._queue.pending_event_ids_session == {}
    janitor.bound_queue_records(page)
    record = page._queue.pending_event_ids_session
    for call in range(3000):
        record[str(call)] = set()
    assert len(record) == page._queue.pending_messages_per_session.max_size


@pytest.mark.parametrize("text", ["0", "-1", "soon"])
def test_a_bad_time_to_keep_is_refused(monkeypatch, text):
    monkeypatch.setenv("STYLEFORGE_KEEP_SECONDS", text)
    with pytest.raises(StyleForgeError, match="whole number above 0"):
        janitor.keep_seconds()
