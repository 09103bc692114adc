import pytest
import torch

from styleforge import StyleForgeError
from styleforge.runtime.backends import choose_backend
from styleforge.runtime.devices import choose_device


def test_without_a_reason_against_only_torch_is_stock():
    chosen = [choose_backend(backend, None) for backend in ("auto", "fused", "torch")]
    assert chosen == ["fused", "fused", "torch"]


def test_fused_raises_the_reason():
    with pytest.raises(StyleForgeError, match="Too cold"):
        choose_backend("fused", "Too cold.")


def test_auto_logs_the_reason_once(caplog):
    assert [choose_backend("auto", "Too hot.") for _ in range(2)] == ["torch", "torch"]
    assert caplog.messages == ["Too hot. Running stock PyTorch."]


@pytest.mark.parametrize("device", ["cuda:99", "toaster", "meta", 1.5])
def test_a_device_that_is_not_here_is_refused(device):
    with pytest.raises(StyleForgeError, match="device"):
        choose_device(device)


def test_no_nvrtc_is_a_reason_not_a_crash(python):
    code = """
import sys, torch
from styleforge.runtime import backends
sys.modules["cuda.bindings"], backends.architecture = None, lambda device: 90
print(backends.unavailable_reason(torch.device("cuda")))
"""
    assert python(code).startswith("NVRTC was not found")


def test_the_default_device_is_a_gpu_if_there_is_one():
    assert str(choose_device(None)) == ("cuda:0" if torch.cuda.is_available() else "cpu")
