import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


def pytest_generate_tests(metafunc):
    """A test that takes `golden` runs on each case of the file that is named like its module."""
    if "golden" not in metafunc.fixturenames:
        return
    name = metafunc.definition.path.stem.removeprefix("test_")
    with safe_open(Path(__file__).with_name("golden") / f"{name}.safetensors", "pt") as file:
        keys = [key.split(".") for key in file.keys()]  # noqa: SIM118
        cases = {
            case: (json.loads(text), {n: file.get_tensor(f"{c}.{n}") for c, n in keys if c == case})
            for case, text in sorted(file.metadata().items())
        }
    metafunc.parametrize("golden", cases.values(), ids=cases)


@pytest.fixture(params=DTYPES, ids=lambda dtype: str(dtype).removeprefix("torch."))
def dtype(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["contiguous", "channels_last"])
def channels_last(request):
    return request.param


@pytest.fixture
def huge():
    """Room for tensors of more than 2³¹ elements."""
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 40 * 2**30:
        pytest.skip("Needs 40 GiB of GPU memory.")
    yield
    torch.cuda.empty_cache()
