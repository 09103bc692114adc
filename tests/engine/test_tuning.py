"""A GPU's paths are timed once for each machine."""

import contextlib
import dataclasses
import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from styleforge import StyleForgeError
from styleforge.engine import cuda, sm80, tuning
from styleforge.engine.plan import Plan
from styleforge.engine.reference.steps import ReferenceSteps
from styleforge.runtime.devices import Limits

GPU, PATHS = torch.device("cuda", 0), (sm80.PATH, cuda.PATH)


@pytest.fixture
def measured(monkeypatch, tmp_path):
    """Collects the times that a made-up GPU reports, which differ in every measurement."""
    found = []

    def measure(paths, device):
        found.append({path.name: 1.5 + len(found) for path in paths})
        return found[-1]

    monkeypatch.setenv("STYLEFORGE_CACHE", str(tmp_path))
    monkeypatch.setattr(tuning, "_measure", measure)
    monkeypatch.setattr(tuning, "gpu_room", lambda device, needed: needed)
    monkeypatch.setattr(tuning, "device_name", lambda device: "NVIDIA L4")
    monkeypatch.setattr(tuning, "gpu_limits", lambda device: Limits.of(89, 58))
    tuning._stored_or_measured.cache_clear()
    yield found
    tuning._stored_or_measured.cache_clear()


def in_a_new_process():
    tuning._stored_or_measured.cache_clear()
    return tuning.path_times(PATHS, GPU)


def test_threads_and_later_processes_share_one_measurement(measured):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: tuning.path_times(PATHS, GPU), range(8)))
    assert [*found, in_a_new_process()] == 9 * measured


def test_another_card_is_timed_anew_and_both_are_kept(measured, monkeypatch):
    first = in_a_new_process()
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "gpu_limits", lambda device: Limits.of(89, 29))
        assert in_a_new_process() != first
    assert in_a_new_process() == first
    assert len(measured) == 2


@pytest.mark.parametrize("text", ["", "[1]", '{"mma": 1}', '{"mma": 1, "portable": null}'])
def test_a_damaged_file_is_replaced(measured, tmp_path, text):
    in_a_new_process()
    (file,) = tmp_path.glob("paths/*")
    file.write_text(text)
    assert in_a_new_process() == measured[1] == json.loads(file.read_text())


def test_a_cache_that_cannot_be_written_costs_one_measurement_and_a_warning(
    measured, tmp_path, caplog
):
    (tmp_path / "paths").touch()
    assert in_a_new_process() == tuning.path_times(PATHS, GPU) == measured[0]
    assert "set STYLEFORGE_CACHE" in caplog.text


def test_a_nearly_full_gpu_is_not_timed_and_nothing_is_kept(measured, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "gpu_room", lambda device, needed: needed - 1)
        assert in_a_new_process() is None
    assert tuning.path_times(PATHS, GPU) is None
    assert [in_a_new_process()] == measured


@pytest.mark.parametrize("is_right", [True, False])
def test_a_path_is_timed_only_if_it_paints_the_same_picture(monkeypatch, caplog, is_right):
    """Stock PyTorch in float16 stands in for a GPU's path, and a mirror makes it a wrong one."""

    def path(name, dtype, mirrors):
        def engine(path, network, device):
            def paint(pixels, style):
                painted = paint.plan(pixels, style)
                return painted.flip(2) if mirrors else painted

            paint.plan = Plan(network, ReferenceSteps(), dtype, device)
            return paint

        return dataclasses.replace(cuda.PATH, name=name, engine=engine)

    for name, value in {"WIDTH": 24, "HEIGHT": 16, "_time": lambda *arguments: 2.0}.items():
        monkeypatch.setattr(tuning, name, value)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    paths = path("mma", torch.float16, not is_right), path("portable", torch.float32, False)
    times = tuning._measure(paths, torch.device("cpu"))
    assert times == {"mma": 2 if is_right else math.inf, "portable": 2}
    assert ("The mma path paints wrongly" in caplog.text) != is_right


def test_a_wrong_path_stays_ruled_out(measured, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "_measure", lambda paths, device: {"mma": math.inf, "portable": 2})
        in_a_new_process()
    assert in_a_new_process() == {"mma": math.inf, "portable": 2}


def test_a_gpu_that_fills_up_meanwhile_names_the_way_out(measured, monkeypatch):
    def measure(paths, device):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(tuning, "_measure", measure)
    with pytest.raises(StyleForgeError, match="name one in STYLEFORGE_PATH"):
        in_a_new_process()


@pytest.mark.gpu
@pytest.mark.slow
def test_the_command_says_what_was_measured_and_says_the_same_again(tmp_path):
    settings = {"STYLEFORGE_CACHE": str(tmp_path), "STYLEFORGE_PATH": "mma,portable"}
    command = [sys.executable, "-m", "styleforge", "kernels"]
    first = subprocess.check_output(command, env=os.environ | settings, text=True)
    (file,) = tmp_path.glob("paths/*")
    times, written = json.loads(file.read_text()), file.stat().st_mtime_ns
    assert f"Path     {min(times, key=times.get)}:" in first
    assert all(f"{name} {times[name]:.2f} ms" in first for name in ("mma", "portable"))
    again = subprocess.check_output(command, env=os.environ | settings, text=True)
    assert (again, file.stat().st_mtime_ns) == (first, written)
