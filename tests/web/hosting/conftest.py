import math
import shutil

import pytest

from styleforge import paths
from tools.hosting.scheduler import scheduling
from tools.hosting.server import serving


@pytest.fixture(scope="session")
def scheduler():
    with scheduling() as started:
        yield started


@pytest.fixture(scope="session")
def space_cache(tmp_path_factory):
    """The Space's own cache, which starts with no CUDA kernel and which no other test writes to."""
    folder = tmp_path_factory.mktemp("space-kernels")
    (paths.kernel_cache() / "cpu").mkdir(parents=True, exist_ok=True)
    (folder / "cpu").symlink_to(paths.kernel_cache() / "cpu")
    return folder


@pytest.fixture(scope="session")
def space(scheduler, space_cache, tmp_path_factory):
    """It has the two paths of ZeroGPU's card, which only a worker can time."""
    folder = tmp_path_factory.mktemp("space")
    settings = {"STYLEFORGE_CACHE": str(space_cache), "STYLEFORGE_PATH": "mma,portable"}
    with serving(folder, settings, zerogpu=scheduler) as server:
        # Other tests need the same kernels, and are spared compiling them.
        for built in space_cache.glob("sm_*"):
            shutil.copytree(built, paths.kernel_cache() / built.name, dirs_exist_ok=True)
        yield server


@pytest.fixture
def allocations(space, space_cache, scheduler):
    """Lists this test's GPU allocations, and fails if workers compile or the server starts CUDA."""
    before, compiled = len(scheduler.allocations), set(space_cache.glob("sm_*/*"))
    yield lambda: scheduler.allocations[before:]
    scheduler.quota = scheduler.max_runs = math.inf
    assert set(space_cache.glob("sm_*/*")) == compiled
    assert not space.has_started_cuda()
