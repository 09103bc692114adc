import math

import pytest

from benchmarks.hosting.scheduler import scheduling
from benchmarks.hosting.server import serving
from styleforge import paths


@pytest.fixture(scope="session")
def scheduler():
    with scheduling() as started:
        yield started


@pytest.fixture(scope="session")
def space(scheduler, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("space"), scheduler) as server:
        yield server


@pytest.fixture
def loans(space, scheduler):
    """loans(): those of this test, in which nothing may be compiled, nor CUDA start too early."""
    before, compiled = len(scheduler.loans), set(paths.kernel_cache().glob("sm_*/*"))
    yield lambda: scheduler.loans[before:]
    scheduler.quota = math.inf
    assert set(paths.kernel_cache().glob("sm_*/*")) == compiled
    assert not space.has_started_cuda()
