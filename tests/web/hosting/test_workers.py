"""What a forked worker does with errors, and with what it inherits."""

import pytest

from tools.hosting.scheduler import scheduling

START = """
import gc, os, signal, torch
from spaces.zero import torch as zero
zero.init = zero.move = lambda *arguments, **options: None
from styleforge import StyleForgeError
from styleforge.web.hosting.zerogpu import ZeroGpu
"""
JOBS = """
def fail(error):
    raise error

def die():
    os.kill(os.getpid(), signal.SIGKILL)

runner = ZeroGpu()
for job in [
    (fail, StyleForgeError("Mend <this>.")), (fail, torch.OutOfMemoryError()), (abs, -1),
    (fail, ValueError("a <bug>")), (die,), (abs, -2),
]:
    try:
        print("->", runner.run(5, *job))
    except Exception as error:
        print("->", getattr(error, "message", error))
"""
GARBAGE = """
class Cycle:
    collected = 0
    def __init__(self):
        self.itself = self
    def __del__(self):
        Cycle.collected += 1

def collect():
    gc.collect()
    return Cycle.collected

runner = ZeroGpu()
gc.disable()
Cycle()
print("->", runner.run(5, collect), collect())
"""

pytestmark = [pytest.mark.slow, pytest.mark.nvrtc]


@pytest.fixture
def scheduler():
    with scheduling(slots=1) as started:
        yield started


@pytest.fixture
def printed(python, scheduler):
    def run(code):
        text = python(START + code, SPACES_ZERO_GPU="1", SPACES_ZERO_DEVICE_API_URL=scheduler.url)
        return [line[3:] for line in text.splitlines() if line.startswith("->")]

    return run


def test_a_worker_leaves_the_servers_garbage_alone(printed):
    assert printed(GARBAGE) == ["0 1"]


def test_errors_keep_their_messages_and_fail_one_job_each(printed, scheduler):
    assert printed(JOBS) == [
        "Mend <this>.",
        "The server ran out of memory; choose a smaller output size, or try again later.",
        "1",
        "ValueError: a &lt;bug&gt;",
        "The GPU was taken back mid-job (GPU task aborted).",
        "2",
    ]
    fresh = [each.is_fresh for each in scheduler.allocations]
    assert fresh == [True, False, False, False, True, True]
