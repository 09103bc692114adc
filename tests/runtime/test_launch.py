from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from styleforge.runtime.arguments import Long
from styleforge.runtime.launch import Function

pytestmark = pytest.mark.gpu


@pytest.fixture
def out():
    return torch.zeros(4, device="cuda")


@pytest.fixture
def fill(kernel, out):
    function = Function(kernel, out.device)
    return lambda to=out, n=3, threads=32: function.launch(1, threads, to, None, n, 0.5, (7, 2))


def test_every_kind_of_argument_arrives(fill, out):
    fill()
    assert out.tolist() == [6.5, 6.5, 6.5, 0]


def test_runs_on_the_current_stream(fill, out):
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        out.fill_(10)  # a launch on any other stream would overtake this
        fill()
        assert out[0] == 16.5


def test_runs_in_a_thread_that_has_not_used_cuda(fill, out):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(fill).result()
    assert out[0] == 6.5


def test_can_be_loaded_and_launched_during_a_capture(kernel, out):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        Function(kernel, out.device).launch(1, 32, out, None, 1, 1.0, (0, 0))
    assert out[0] == 0
    graph.replay()
    graph.replay()
    assert out[0] == 4


def test_mistakes_raise(fill):
    with pytest.raises(RuntimeError, match="launch failed for fill<float>: CUDA_ERROR"):
        fill(threads=4096)
    with pytest.raises(ValueError, match="got a tensor on cpu"):
        fill(to=torch.zeros(4))
    with pytest.raises(OverflowError):
        fill(n=2**31)
    with pytest.raises(TypeError, match="Argument 2 of fill<float> has 4 bytes, not 8"):
        fill(n=Long(3))
