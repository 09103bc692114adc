"""Where a GPU cannot be used, StyleForge says why and what to do."""

import subprocess

import pytest
import torch

from styleforge import StyleForgeError, Stylizer
from styleforge.runtime import cpu_build, devices

pytestmark = pytest.mark.skipif(torch.version.cuda is None, reason="This needs a CUDA build.")

OLD_DRIVER = """
extern "C" int cuDriverGetVersion(int* version) { *version = 11040; return 0; }
extern "C" int cuInit(unsigned) { return 0; }
"""

ASK = """
import logging, sys, styleforge
logging.basicConfig(stream=sys.stdout, format="%(message)s")
print(styleforge.Stylizer("kiss", backend="torch").device)
try:
    styleforge.Stylizer("kiss", device="cuda")
except styleforge.StyleForgeError as error:
    print(error)
"""


@pytest.mark.slow
@pytest.mark.cxx
def test_an_old_driver(python, tmp_path):
    build = [cpu_build.toolchain().command[0], "-shared", "-fPIC", "-xc++", "-", "-olibcuda.so.1"]
    subprocess.run(build, input=OLD_DRIVER.encode(), cwd=tmp_path, check=True)
    logged, device, raised = python(ASK, LD_LIBRARY_PATH=str(tmp_path)).splitlines()
    assert raised.startswith("The NVIDIA driver is too old: it runs CUDA 11.4, and this PyTorch")
    assert "update it to 5" in raised
    assert (logged, device) == (f"{raised} Running on the CPU.", "cpu")


@pytest.fixture
def pascal(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "GTX 1080")
    devices._log_once.cache_clear()


@pytest.mark.usefixtures("pascal")
def test_a_card_that_is_too_old_leaves_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    assert Stylizer("kiss", backend="torch").device.type == "cpu"
    assert "The GTX 1080 (sm_61) is too old for this PyTorch, which needs sm_75" in caplog.text
    with pytest.raises(StyleForgeError, match="GTX 1080"):
        Stylizer("kiss", device="cuda")


@pytest.mark.usefixtures("pascal")
def test_unless_pytorch_was_built_for_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_50", "sm_60", "sm_90"])
    assert devices.why_not_gpu() is None


def test_a_pytorch_without_cuda_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(devices.shutil, "which", lambda name: "/usr/bin/nvidia-smi")
    assert "install a CUDA build" in devices.why_not_gpu()


def test_a_working_gpu_or_none_needs_no_word():
    assert devices.why_not_gpu() is None


@pytest.mark.gpu
def test_a_forked_child_says_why_it_leaves_the_gpu(python):
    code = f"""
import os, torch
torch.ones(1, device="cuda")
if os.fork() == 0:
    exec({ASK!r})
    os._exit(sys.stdout.flush() or 0)
os.wait()
"""
    logged, device, raised = python(code).splitlines()
    assert "spawn" in raised
    assert (logged, device) == (f"{raised} Running on the CPU.", "cpu")
