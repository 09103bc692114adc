import datetime
import os
import time
from pathlib import Path

import gradio as gr
import pytest
import torch
from gradio.state_holder import StateHolder

from styleforge import StyleForgeError, paths
from styleforge.web import publishing
from styleforge.web.hosting import janitor
from styleforge.web.memo import Cache

CACHE = Cache(torch.device("cpu"), 1)


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    janitor.claim_folder()
    with gr.Blocks(analytics_enabled=False) as page:
        page.example, page.kept = gr.Image(str(paths.PHOTOS / "cat.jpg")), gr.State()
    StateHolder().set_blocks(page)
    return page


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return Path(path)


def test_old_files_go_and_then_their_folders(page, tmp_path):
    old, young = (aged(publishing.publish_bytes(b"a", "a.png"), age) for age in (3700, 3500))
    (tmp_path / "theirs").touch()
    theirs, example = aged(tmp_path / "theirs", 9999), aged(page.example.value["path"], 9999)
    page.example.temp_files.add(str(old))
    janitor.Janitor(page, False, CACHE).delete_old_files()
    assert [each.exists() for each in (old, young, theirs, example)] == [False, True, True, True]
    assert str(old) not in page.example.temp_files
    aged(old.parent, 60)
    janitor.Janitor(page, False, CACHE).delete_old_files()
    assert not old.parent.exists()
    with pytest.raises(StyleForgeError, match="no longer has your photo"):
        publishing.check_kept(str(old))


def test_a_public_server_keeps_only_so_much(page, monkeypatch):
    monkeypatch.setattr(janitor, "MAX_PUBLIC_BYTES", 5 * 2**20)
    files = [aged(publishing.publish_bytes(bytes(2**21), "a"), age) for age in (30, 20, 10)]
    janitor.Janitor(page, True, CACHE).delete_old_files()
    assert [each.exists() for each in files] == [False, True, True]


def test_only_sessions_that_are_over_go(page):
    holder = page.state_holder
    sessions = {"new call": 1, "old call": 60, "open": 9999, "just closed": 60, "closed": 9999}
    for name, idle in sessions.items():
        session = holder[name]
        if "call" not in name:
            session[page.kept._id], session.is_closed = "a style", "closed" in name
        holder.time_last_used[name] -= datetime.timedelta(seconds=idle)
    janitor.Janitor(page, True, CACHE).drop_old_sessions()
    assert set(holder.session_data) == {"new call", "open", "just closed"}


def test_the_queue_forgets_a_call_once_its_answer_is_read(page):
    queue, holder = page._queue, page.state_holder
    for name, owed in {"read": set(), "unread": {"an event"}}.items():
        assert not holder[name].state_data
        holder.time_last_used[name] -= datetime.timedelta(seconds=60)
        queue.pending_event_ids_session[name], queue.pending_messages_per_session[name] = owed, []
    janitor.Janitor(page, True, CACHE).drop_old_sessions()
    assert [*queue.pending_event_ids_session] == [*queue.pending_messages_per_session] == ["unread"]


@pytest.mark.parametrize("text", ["0", "-1", "soon"])
def test_a_bad_time_to_keep_is_refused(monkeypatch, text):
    monkeypatch.setenv("STYLEFORGE_KEEP_SECONDS", text)
    with pytest.raises(StyleForgeError, match="whole number above 0"):
        janitor.keep_seconds()
