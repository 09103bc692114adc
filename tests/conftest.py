import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import settings
from PIL import Image

from styleforge import StyleForgeError, networks, paths
from styleforge.media import nvjpeg
from styleforge.media.reading import read_image
from styleforge.pipeline import style_image
from styleforge.runtime import compiler, cpu, cpu_build
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import architecture, choose_device
from styleforge.styles.store import find_style
from styleforge.training import fitter
from styleforge.training import settings as training
from styleforge.training.features import ResNet18, Vgg16
from styleforge.training.losses import sliced, vgg_terms

pytest_plugins = ["tests.backends", "tests.web.fixtures"]

SHARED_SERVERS = {"server": "own server", "space": "zerogpu server"}
"""Tests that use one of these fixtures run in one worker, so that each server starts only once."""

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def _why_no(toolchain):
    try:
        toolchain()
    except StyleForgeError as error:
        return str(error)
    return None


def _why_no_gpu():
    return (
        unavailable_reason(choose_device(None))
        if torch.cuda.is_available()
        else "This needs a GPU."
    )


def _why_not_hopper():
    return _why_no_gpu() or (
        None if architecture(choose_device(None)) == 90 else "This needs an H100 or H200."
    )


def _find_chromium():
    first = os.environ.get("CHROMIUM", "chromium-headless-shell")  # It opens a page fastest.
    names = first, "chromium", "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")
    parser.addoption(
        "--require",
        action="append",
        default=[],
        metavar="MARK",
        help="fail, rather than skip, the tests with this mark if they cannot run here",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("hopper"):
            item.add_marker("gpu")
        if item.get_closest_marker("browser") and not item.get_closest_marker("quick"):
            item.add_marker("slow")
        # `visit` asks for `server` only as it runs, unless it is given another.
        fixtures = [*item.fixturenames, *(["server"] if "visit" in item.fixturenames else [])]
        groups = [SHARED_SERVERS[name] for name in fixtures if name in SHARED_SERVERS]
        if groups and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(groups[0]))
    slow = [item for item in items if item.get_closest_marker("slow")]
    quick = [item for item in items if not item.get_closest_marker("slow")]
    if config.getoption("all"):
        items[:] = slow + quick  # The workers then finish at about the same time.
    else:
        items[:] = quick
        config.hook.pytest_deselected(items=slow)


def pytest_runtest_setup(item):
    checks = {
        "cxx": lambda: _why_no(cpu_build.toolchain),
        "gpu": _why_no_gpu,
        "hopper": _why_not_hopper,
        "nvrtc": lambda: _why_no(compiler.toolchain),
        "browser": lambda: None if _find_chromium() else "Put chromium on PATH, or set CHROMIUM.",
    }
    for mark, why_not in checks.items():
        if item.get_closest_marker(mark) and (reason := why_not()):
            (pytest.fail if mark in item.config.getoption("require") else pytest.skip)(reason)


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    """Keeps the tests out of the user's folders, and gives them a loss network of random weights.

    Compiled kernels are shared by all workers and kept for the next run, since their keys cover
    their sources, their options and the compiler.
    """
    resnet = tmp_path_factory.mktemp("loss") / "resnet.safetensors"
    torch.manual_seed(0)
    safetensors.torch.save_file(ResNet18().state_dict(), resnet)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STYLEFORGE_CACHE", str(ROOT / ".kernel_cache"))
        patch.setenv("STYLEFORGE_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("STYLEFORGE_LOSS_NETWORK", str(resnet))
        yield


@pytest.fixture
def fresh_toolchain():
    """For a test that changes the compiler, its flags or the cache."""
    remembered = unavailable_reason, cpu.library, cpu_build.toolchain
    for each in remembered:
        each.cache_clear()
    yield
    for each in remembered:
        each.cache_clear()


@pytest.fixture
def no_compiler(fresh_toolchain, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty folder for the user's styles, for a test that adds some."""
    monkeypatch.setenv("STYLEFORGE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def vgg_file(tmp_path_factory):
    """A VGG-16 of random weights, at a scale that keeps the features from fading with depth."""
    file, network = tmp_path_factory.mktemp("loss") / "vgg.safetensors", Vgg16()
    noise = torch.Generator().manual_seed(0)
    for weight in (each for each in network.parameters() if each.ndim == 4):
        torch.nn.init.kaiming_normal_(weight, generator=noise)
    safetensors.torch.save_file(network.state_dict(), file)
    return file


@pytest.fixture
def small_banks(monkeypatch):
    for module, sampled in ((sliced, "SORTED"), (vgg_terms, "QUERIES")):
        monkeypatch.setattr(module, sampled, 256)
        monkeypatch.setattr(module, "BANK", 512)


@pytest.fixture
def short_schedules(small_banks, monkeypatch):
    for name in ("CPU_SCHEDULE", "GPU_SCHEDULE"):
        short = training.Schedule(steps=4, batch=1, crop=64, report_every=2)
        monkeypatch.setattr(training, name, short)
    monkeypatch.setattr(fitter, "VALIDATION_BATCHES", 1)
    monkeypatch.setattr(style_image, "SIDE", 96)


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A file as pytorch/examples writes it: float32, on convolutions of its own, without grain."""
    state = find_style("scream").weights().build().state_dict()
    del state["grain"]
    noise = torch.Generator().manual_seed(0)
    state = {k: t * (1 + 0.05 * torch.randn(t.shape, generator=noise)) for k, t in state.items()}
    file = tmp_path_factory.mktemp("checkpoints") / "candy.pth"
    torch.save(state, file)
    return file


@pytest.fixture(params=networks.NAMES)
def network(request):
    return request.param


@pytest.fixture(params=["portable", "mma", pytest.param("hopper", marks=pytest.mark.hopper)])
def path(request, monkeypatch):
    """Each of a GPU's paths, chosen as a user would."""
    monkeypatch.setenv("STYLEFORGE_PATH", request.param)
    return request.param


@pytest.fixture(autouse=True)
def _no_server_has_started(monkeypatch):
    monkeypatch.setattr(nvjpeg, "_may_decode", True)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def chromium():
    return _find_chromium()


@pytest.fixture(scope="session")
def photo():
    """photo(width, height): a real photo of that size."""
    cat = read_image(paths.PHOTOS / "cat.jpg")
    cat.info = {}
    return lambda width, height: cat.resize((width, height), Image.Resampling.LANCZOS)


@pytest.fixture(scope="session")
def batch(photo):
    """batch(width, height): the same as uint8 (1, H, W, 3)."""
    return lambda width, height: torch.from_numpy(np.array(photo(width, height)))[None]


@pytest.fixture
def photo_file(photo, tmp_path):
    path = tmp_path / "photo.png"
    photo(70, 45).save(path)
    return path


@pytest.fixture(scope="session")
def python():
    """python(code): what a fresh interpreter prints when it runs `code` in the checkout."""

    def run(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=ROOT,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def heic():
    """48×64 once turned upright, red above blue."""
    return ROOT / "tests/media/turned.heic"
