"""The recording and replaying of plans, with the CPU's tensors standing in for a GPU's."""

import gc
import weakref

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from styleforge.runtime import plans
from styleforge.runtime.operators import Derivative, cuda_operator
from styleforge.runtime.plans import allocated, planned, step


@pytest.fixture(autouse=True)
def _cpu_tensors_are_plain(monkeypatch):
    monkeypatch.setattr(plans, "_is_on_gpu", lambda tensor: True)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: 0, raising=False)


def add_into(y, a, b, alpha):
    y.copy_(a.detach() + alpha * b.detach())


@pytest.fixture
def add():
    """A planned sum, which counts the calls that run it in full."""

    @planned
    def add(a, b, alpha=1):
        add.runs += 1
        y = allocated(torch.empty_like(a))
        step(add_into, y, a, step(torch.clone, b), alpha)
        return y

    add.runs = 0
    return add


def test_a_replay_takes_the_new_tensors_and_allocates_anew(add):
    a, b, c = torch.randn(3, 4, 4)
    first, second = add(a, b), add(c, a)
    assert add.runs == 1
    assert torch.equal(first, a + b) and torch.equal(second, c + a)


@pytest.mark.parametrize(
    "change",
    [
        lambda a, b: ((a[:2], b[:2]), {}),
        lambda a, b: ((a.T, b), {}),
        lambda a, b: ((a.double(), b), {}),
        lambda a, b: ((torch.randn(17)[1:].view(4, 4), b), {}),
        lambda a, b: ((a.clone().requires_grad_(), b), {}),
        lambda a, b: ((a, a), {}),
        lambda a, b: ((a, b, 2), {}),
        lambda a, b: ((a, b, 1.0), {}),
        lambda a, b: ((), {"b": a, "a": b, "alpha": 1}),
    ],
)
def test_each_kind_of_call_has_its_own_plan(add, change):
    a, b = torch.randn(2, 4, 4)
    args, kwargs = change(a, b)
    expected = add.__wrapped__(*args, **kwargs)
    for _ in range(2):
        assert torch.equal(add(*args, **kwargs), expected)
        assert torch.equal(add(a, b, 1), a + b)
    assert add.runs == 3


def test_what_is_not_plain_runs_in_full(add):
    a, b = torch.randn(2, 4, 4)
    add(a, b)
    with FlopCounterMode(display=False):
        add(a, b)
    with torch.device("cpu"):
        add(a, b)
    add(a, torch._neg_view(b))
    add(a, b.as_subclass(type("Tagged", (torch.Tensor,), {})))
    add(a, torch._efficientzerotensor(4, 4))
    assert add.runs == 6
    for odd in (a.to_sparse(), torch._add_batch_dim(a, 0, 1)):
        assert not plans._describe([odd], [], [], {})


def test_a_tensor_from_elsewhere_rules_a_plan_out():
    doubled = planned(lambda x: step(torch.neg, 2 * x))
    assert [doubled(torch.tensor(value)).item() for value in (1.0, 2.0, 3.0)] == [-2, -4, -6]


def test_a_failed_call_leaves_no_plan(add):
    for _ in range(2):
        with pytest.raises(RuntimeError, match="must match"):
            add(torch.ones(2), torch.ones(3))
    assert add.runs == 2 and plans.recorder() is None


def test_the_cache_is_bounded_and_holds_no_tensor(add):
    x = torch.ones(1)
    for alpha in [*range(plans.MAX_PLANS + 1), 1, 0]:
        add(x, x, alpha)
    assert add.runs == plans.MAX_PLANS + 2
    gc.disable()
    try:
        used = weakref.ref(x), weakref.ref(add(x, x, -1))
        del x
        assert [each() for each in used] == [None, None]
    finally:
        gc.enable()


def launch_sum(x: torch.Tensor, others: list[torch.Tensor], alpha: float) -> torch.Tensor:
    y = allocated(torch.empty_like(x))
    step(add_into, y, x, step(sum, others), alpha)
    return y


def test_an_operator_has_the_same_gradients_with_and_without_the_dispatcher():
    def save(ctx, inputs, output):
        ctx.count, ctx.alpha = len(inputs[1]), inputs[2]

    derivative = Derivative(save, lambda ctx, dy: (dy, [ctx.alpha * dy] * ctx.count, None))
    total = cuda_operator("test_sum", launch_sum, lambda x, *_: torch.empty_like(x), derivative)
    inputs = [torch.randn(4, requires_grad=True) for _ in range(3)]
    results = [total(inputs[0], inputs[1:], 3.0) for _ in range(2)]
    with FlopCounterMode(display=False):
        results.append(total(inputs[0], inputs[1:], 3.0))
    assert [y.grad_fn.name() == "TestSumBackward" for y in results] == [True, True, False]
    for y in results:
        torch.testing.assert_close(y, inputs[0] + 3 * (inputs[1] + inputs[2]))
        assert [each[0] for each in torch.autograd.grad(y.sum(), inputs)] == [1, 3, 3]


def test_a_profile_names_a_replay(add):
    x = add(torch.ones(2), torch.ones(2))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        add(x, torch.ones(2))
    assert add.runs == 1 and "styleforge::add" in {event.name for event in profile.events()}
