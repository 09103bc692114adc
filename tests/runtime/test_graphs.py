import pytest
import torch

from styleforge.runtime import graphs

pytestmark = pytest.mark.gpu


@pytest.fixture
def calls():
    return []


@pytest.fixture
def cache(calls):
    def double(x):
        calls.append(len(x))
        return 2 * x

    return graphs.GraphCache(double, torch.device("cuda", 0))


def doubles(cache, size):
    x = torch.randn(size, device="cuda")
    return torch.equal(cache(x), 2 * x)


def test_a_size_is_captured_when_it_comes_back(cache, calls):
    assert doubles(cache, 5)
    assert len(cache) == 0
    assert doubles(cache, 5)
    assert len(cache) == 1
    calls.clear()
    assert doubles(cache, 5)
    assert calls == []


def test_the_graph_used_longest_ago_goes_first(cache, calls):
    for size in range(2, 3 * graphs.MAX_GRAPHS):
        assert all(doubles(cache, each) for each in (1, size, size))
    assert len(cache) == graphs.MAX_GRAPHS
    calls.clear()
    assert all(doubles(cache, size) for size in (1, 2))
    assert calls == [2]


def test_the_total_size_is_bounded(cache, monkeypatch):
    monkeypatch.setattr(graphs, "MAX_ELEMENTS", 100)
    assert all(doubles(cache, size) for size in (60, 60, 70, 70, 101, 101, 101))
    assert len(cache) == 1


def test_sizes_that_take_turns_do_not_evict_each_other(cache, calls, monkeypatch):
    monkeypatch.setattr(graphs, "MAX_ELEMENTS", 100)
    assert all(doubles(cache, size) for size in (20, 90) * 2)
    calls.clear()
    assert all(doubles(cache, size) for size in (20, 90) * 4)
    assert calls == [90] * 4


def test_a_constant_is_copied_whenever_it_is_another():
    cache = graphs.GraphCache(torch.add, torch.device("cuda", 0))
    first, second = torch.randn(2, 4, device="cuda")
    for constant in (first, first, first, first, second, second, first):
        x = torch.randn(4, device="cuda")
        assert torch.equal(cache(x, constant, constant=constant), x + constant)


def test_a_graph_from_inference_mode_works_outside_it(cache):
    with torch.inference_mode():
        assert all(doubles(cache, 3) for _ in range(3))
    assert doubles(cache, 3)
