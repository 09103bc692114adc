"""Long jobs, and the queue that gives each visitor a share."""

import threading
import types

import pytest

from styleforge import StyleForgeError
from styleforge.web.hosting import jobs
from styleforge.web.hosting.fair_queue import FairQueue, QueueFull


@pytest.fixture
def gate():
    """Work that waits for this event holds its place."""
    yield (event := threading.Event())
    event.set()


def endless(began, closed=None):
    try:
        while True:
            yield "Working."
            began.set()
    finally:
        closed and closed.set()


def test_a_visitor_has_a_share_and_all_have_the_places(gate):
    queue = FairQueue("pictures", running=1, places=3, share=2)
    _, waiting = (queue.submit("192.0.2.1", gate.wait) for _ in range(2))
    with pytest.raises(QueueFull, match="2 pictures at a time from one address"):
        queue.submit("192.0.2.1", gate.wait)
    queue.submit("192.0.2.2", gate.wait)
    with pytest.raises(QueueFull, match="The queue is full"):
        queue.submit("192.0.2.3", gate.wait)
    waiting.cancel()
    last = queue.submit("192.0.2.1", lambda: "served")
    gate.set()
    assert last.result() == "served"


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("2001:db8::1", "2001:db8::ffff:2", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
        ("192.0.2.1", "::ffff:192.0.2.1", True),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", False),
    ],
)
def test_an_ipv6_network_is_one_visitor(gate, first, second, is_same):
    queue = FairQueue("pictures", running=1, places=9, share=1)
    queue.submit(first, gate.wait)
    if is_same:
        with pytest.raises(QueueFull):
            queue.submit(second, gate.wait)
    else:
        assert not queue.submit(second, gate.wait).done()


def test_a_job_runs_on_while_it_is_asked_after_and_then_is_stopped(monkeypatch):
    clock = types.SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(jobs, "time", clock)
    began, closed = threading.Event(), threading.Event()
    job = jobs.Jobs(1, 3600).start("token", "address", endless(began, closed))
    for _ in range(3):
        clock.now += jobs.PATIENCE_SECONDS - 1
        began.clear()
        assert began.wait(60)
        assert job.report() == {"status": "Working.", "running": True}
    clock.now += jobs.PATIENCE_SECONDS + 1
    assert "the page was away" in job.future.result(60)["stopped"]
    assert closed.is_set()


def test_a_token_names_one_job_and_a_waiting_one_is_cancelled_at_once():
    known, began = jobs.Jobs(99, 3600), threading.Event()
    started = [known.start(str(n), "a", endless(began)) for n in range(jobs.MAX_RUNNING + 1)]
    assert known.start("0", "a", endless(began)) is known.find("0") is started[0]
    assert known.find("other") is None
    started[-1].cancel()
    assert started[-1].report() == {"stopped": "Stopped."}
    for job in started:
        job.cancel()


@pytest.mark.parametrize(
    ("error", "words"), [(StyleForgeError("Mend it."), "Mend it."), (KeyError(), "its log says")]
)
def test_a_failure_is_the_jobs_result(error, words):
    def work():
        yield "Working."
        raise error

    job = jobs.Jobs(1, 3600).start("token", "address", work())
    assert words in job.future.result(60)["error"] and job.report() == job.future.result()


def test_a_server_that_stops_first_ends_its_running_and_its_waiting_jobs():
    all_jobs, began = jobs.Jobs(share=10, keep_seconds=60), threading.Event()
    started = [all_jobs.start(str(n), "192.0.2.1", endless(began)) for n in range(5)]
    began.wait()
    all_jobs.stop()
    assert [job.report() for job in started] == 5 * [{"stopped": "Stopped."}]
