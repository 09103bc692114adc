"""What becomes of an error in a forked worker."""

import pytest

from benchmarks.hosting.scheduler import scheduling

JOBS = """
import os, signal, torch
from spaces.zero import torch as zero
zero.init = zero.move = lambda *arguments, **options: None
from styleforge import StyleForgeError
from styleforge.web.hosting.zerogpu import ZeroGpu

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


@pytest.mark.nvrtc
def test_errors_keep_their_messages_and_fail_one_job_each(python):
    with scheduling(slots=1) as scheduler:
        printed = python(JOBS, SPACES_ZERO_GPU="true", SPACES_ZERO_DEVICE_API_URL=scheduler.url)
    assert [line[3:] for line in printed.splitlines() if line.startswith("->")] == [
        "Mend <this>.",
        "The server ran out of memory; choose a smaller output size, or try again later.",
        "1",
        "ValueError: a &lt;bug&gt;",
        "The GPU was taken back mid-job (GPU task aborted).",
        "2",
    ]
    assert [each.is_fresh for each in scheduler.loans] == [True, False, False, False, True, True]
