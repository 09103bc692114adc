"""What holds for every operator."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.nn import functional as F
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from styleforge import StyleForgeError, ops
from styleforge.ops._common import checks
from styleforge.runtime import backends, launch, plans

NORMS = ["instance_norm", "group_norm", "switch_norm", "switch_norm_abs"]
every_operator = pytest.mark.parametrize("name", [*NORMS, "ska", "filtered_lrelu", "activation"])


def case(name, x, dtype=None):
    """The operator with its constants bound, and its differentiable inputs."""
    samples, channels, height, width = x.shape
    randn = partial(torch.randn, device=x.device, dtype=dtype or x.dtype)
    style = {"weight": randn(channels), "bias": randn(channels)}
    running = {"running_mean": randn(channels), "running_var": randn(channels).abs()}
    taps = randn(4, dtype=torch.float32)
    operator, inputs = {
        "instance_norm": (partial(ops.instance_norm, activation="gelu"), style),
        "group_norm": (partial(ops.group_norm, num_groups=2, activation="silu"), style),
        "switch_norm": (
            partial(ops.switch_norm, **running, training=True),
            style | {"mean_weight": randn(3), "var_weight": randn(3)},
        ),
        "switch_norm_abs": (
            partial(ops.switch_norm_abs, **running),
            style | {n: randn(channels) for n in ("w_in", "w_ln", "w_bn")},
        ),
        "ska": (ops.ska, {"w": randn(samples, 2, 9, height, width)}),
        "filtered_lrelu": (
            partial(ops.filtered_lrelu, fu=taps, fd=taps, up=2, down=2, padding=3, clamp=4),
            {"b": randn(channels)},
        ),
        "activation": (partial(ops.filtered_lrelu, clamp=1), {"b": randn(channels)}),
    }[name]
    return operator, {"x": x, **inputs}


def by_position(operator, inputs, backend):
    def call(*values):
        return operator(**dict(zip(inputs, values, strict=True)), backend=backend.name)

    return call, [each.requires_grad_() for each in inputs.values()]


class Calls(TorchDispatchMode):
    """Every call of one of our registered operators."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "styleforge":
            self.seen.append((function, args))
        return function(*args, **kwargs or {})


@every_operator
def test_type_and_layout_are_kept(fused, name, dtype, channels_last):
    x = fused.randn(2, 8, 12, 16, dtype=dtype, channels_last=channels_last)
    operator, inputs = case(name, x)
    if "b" in inputs:  # test_filtered_lrelu.py says why its gradient is checked apart
        operator = partial(operator, b=inputs.pop("b"))
    found = fused.check(operator, inputs)
    assert found["y"].stride() == found["dx"].stride() == x.stride()


@every_operator
def test_neither_layout_is_copied(gpu, name, channels_last):
    x = gpu.randn(2, 8, 12, 16, channels_last=channels_last)
    arguments = (*case(name, x), torch.randn_like(x))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        gpu.run(*arguments)
    assert not {"aten::clone", "aten::copy_"} & {event.name for event in profile.events()}


@every_operator
@pytest.mark.parametrize("view", ["cropped", "transposed", "every other", "expanded", "misaligned"])
def test_any_strides(backend, name, view, channels_last):
    def make():
        x = backend.randn(2, 8, 16, 16, channels_last=channels_last)
        shifted = torch.cat([x.new_zeros(1), x.flatten()]).as_strided(x.shape, x.stride(), 1)
        return {
            "cropped": x[:, :, 1:, 3:-1],
            "transposed": x.mT,
            "every other": x[:, ::2],
            "expanded": x[:1].expand_as(x),
            "misaligned": shifted,
        }[view]

    backend.check(*case(name, make()), dy=make(), error=1e-4)


@every_operator
@pytest.mark.parametrize("view", ["whole", "cropped", "wider parameters"])
def test_a_repeated_call_replays_a_plan(gpu, name, view, channels_last, monkeypatch):
    def run(seed):
        torch.manual_seed(seed)
        x = gpu.randn(2, 8, 12, 16, dtype=torch.float16, channels_last=channels_last)
        x = x[:, :, 1:] if view == "cropped" else x
        operator, inputs = case(name, x, torch.float32 if view == "wider parameters" else None)
        with torch.no_grad():
            y = operator(**inputs, backend="fused")
        return y, gpu.run(operator, inputs, torch.randn_like(x))

    with monkeypatch.context() as patch:
        patch.setattr(plans, "_is_on_gpu", lambda tensor: False)
        in_full = run(1)
    run(0)
    monkeypatch.setattr(launch.Function, "launch", None)
    monkeypatch.setattr(checks, "check_tensor", None)
    torch.testing.assert_close(run(1), in_full, rtol=0, atol=0)


@every_operator
def test_threads_and_streams_share_plans(gpu, name):
    def run(arguments):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(5_000_000)  # A launch on another stream would overtake the copy.
            operator, inputs, dy = arguments
            inputs = {n: each.clone() for n, each in inputs.items()}
            results = [gpu.run(operator, inputs, dy) for _ in range(20)]
            torch.cuda.current_stream().synchronize()
        return results

    images = [gpu.randn(2, 8, 12, 16) for _ in range(4)]
    calls = [(*case(name, x), torch.randn_like(x)) for x in images]
    expected = [[gpu.run(*each)] * 20 for each in calls]
    torch.cuda.synchronize()
    with ThreadPoolExecutor(len(calls)) as pool:
        torch.testing.assert_close(list(pool.map(run, calls)), expected, rtol=0, atol=0)


@every_operator
def test_modes_and_subclasses_see_the_operator_after_a_plan_is_made(gpu, name):
    operator, inputs = case(name, gpu.randn(2, 8, 12, 16))
    expected = operator(**inputs, backend="fused")
    with Calls() as calls:
        assert torch.equal(operator(**inputs, backend="fused"), expected)
    assert calls.seen

    class Tagged(torch.Tensor):
        pass

    y = operator(**inputs | {"x": inputs["x"].as_subclass(Tagged)}, backend="fused")
    assert type(y) is Tagged and torch.equal(y, expected)
    pair = TwoTensor(inputs["x"].flip(0), inputs["x"])
    assert torch.equal(operator(**inputs | {"x": pair}, backend="fused").b, expected)


@every_operator
def test_lazily_negated_inputs_and_batched_gradients(gpu, name):
    x = gpu.randn(2, 8, 12, 16)
    operator, inputs = case(name, x)
    operator = partial(operator, **inputs, backend="fused")
    expected = operator(x=-x)
    assert torch.equal(operator(x=torch._neg_view(x)), expected)
    if "switch" in name:  # PyTorch cannot batch an operator that takes a list of tensors.
        return
    y, dy = operator(x=x.requires_grad_()), torch.randn(3, *x.shape, device=x.device)
    each = [torch.autograd.grad(y, x, one, retain_graph=True)[0] for one in dy]
    assert torch.equal(torch.autograd.grad(y, x, dy, is_grads_batched=True)[0], torch.stack(each))


@every_operator
def test_an_empty_batch(backend, name):
    x = backend.randn(0, 4, 5, 6)
    found = backend.run(*case(name, x), x)
    assert found["y"].shape == x.shape
    assert not any(each.any() for each in found.values())


@every_operator
def test_a_nan_is_not_hidden(backend, name):
    x = backend.randn(1, 4, 5, 6)
    x[0, 1, 2, 3] = torch.nan
    operator, inputs = case(name, x)
    options = {"activation": "relu"} if name == "instance_norm" else {}
    assert operator(**inputs, **options, backend=backend.name)[0, 1, 2, 3].isnan()


@every_operator
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_autocast_changes_nothing(backend, name, half):
    for dtype in (half, torch.float32):
        x = backend.randn(2, 4, 5, 6, dtype=dtype)
        arguments = (*case(name, x, torch.float32), torch.randn_like(x))
        with torch.autocast(backend.device, half):
            y = backend.run(*arguments)["y"]
        assert y.dtype == dtype
        assert torch.equal(y, backend.run(*arguments)["y"])


@every_operator
@pytest.mark.slow
def test_results_repeat_bit_for_bit(fused, name, channels_last):
    x = fused.randn(3, 16, 200, 304, channels_last=channels_last)
    arguments = (*case(name, x), torch.randn_like(x))
    torch.testing.assert_close(fused.run(*arguments), fused.run(*arguments), rtol=0, atol=0)


@every_operator
@pytest.mark.slow
def test_gradcheck(fused, name, channels_last):
    x = fused.randn(2, 4, 3, 4, dtype=torch.float64, channels_last=channels_last)
    assert torch.autograd.gradcheck(*by_position(*case(name, x), fused))


@every_operator
def test_second_derivatives(fused, name, channels_last):
    x = fused.randn(2, 4, 2, 3, dtype=torch.float64, channels_last=channels_last)
    call, inputs = by_position(*case(name, x), fused)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True)
    first = partial(torch.autograd.grad, inputs=inputs, grad_outputs=torch.randn_like(x))
    torch.testing.assert_close(first(call(*inputs), create_graph=True), first(call(*inputs)))


def leaf(is_differentiable, tensor):
    return tensor.detach().requires_grad_(is_differentiable and tensor.requires_grad)


@pytest.mark.slow
@every_operator
def test_opcheck(fused, name, channels_last):
    x = fused.randn(2, 4, 5, 6, channels_last=channels_last)
    with Calls() as calls:
        fused.run(*case(name, x), torch.randn_like(x))
    assert len(calls.seen) >= (2 if fused.device == "cuda" else 1)
    for function, arguments in calls.seen:
        # The arguments become leaves, since the graph that made them has been freed.
        is_differentiable = not function.name().endswith("norm_backward")
        arguments = tree_map_only(torch.Tensor, partial(leaf, is_differentiable), arguments)
        results = torch.library.opcheck(function, arguments)
        assert set(results.values()) == {"SUCCESS"}


@pytest.mark.slow
@every_operator
def test_compiles_as_one_graph_for_any_size(backend, name, channels_last):
    torch.compiler.reset()
    compiler = "inductor" if backend.device == "cuda" else "aot_eager"
    operator, _ = case(name, backend.randn(2, 4, 5, 6))
    compiled = torch.compile(operator, fullgraph=True, backend=compiler)
    for size in ((5, 6), (8, 11)):  # the second makes the sizes symbolic
        x = backend.randn(2, 4, *size, channels_last=channels_last)
        arguments = case(name, x)[1], torch.randn_like(x)
        found, expected = (backend.run(each, *arguments) for each in (compiled, operator))
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@every_operator
def test_shapes_and_gradients_are_known_without_a_gpu(name, channels_last, monkeypatch):
    monkeypatch.setattr(backends, "unavailable_reason", lambda device: None)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    with FakeTensorMode(), Calls() as calls:
        x = torch.empty(2, 4, 5, 6, memory_format=layout, device="meta")
        operator, inputs = case(name, x)
        y = operator(**{n: each.requires_grad_() for n, each in inputs.items()}, backend="fused")
        gradients = torch.autograd.grad(y, list(inputs.values()), y)
    assert len(calls.seen) >= 2
    assert (y.shape, y.stride()) == (x.shape, x.stride())
    assert [each.shape for each in gradients] == [each.shape for each in inputs.values()]


@every_operator
def test_there_is_no_silent_fallback(name, no_compiler):
    operator, inputs = case(name, torch.zeros(2, 4, 5, 6))
    with pytest.raises(StyleForgeError, match=r"need a C\+\+ compiler"):
        operator(**inputs, backend="fused")
    with pytest.raises(StyleForgeError, match="backend must be"):
        operator(**inputs, backend="cuda")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_transforms_that_the_kernels_lack_get_the_reference(monkeypatch):
    monkeypatch.setattr(backends, "unavailable_reason", lambda device: None)
    x, tangent = torch.randn(2, 2, 4, 5, 6)

    def transform(function):
        with forward_ad.dual_level():
            dy = forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent))).tangent
        return dy, torch.func.grad(lambda x: (function(x) * tangent).sum())(x)

    torch.testing.assert_close(transform(ops.instance_norm), transform(F.instance_norm))
    with pytest.raises(StyleForgeError, match="forward-mode"):
        transform(partial(ops.instance_norm, backend="fused"))


@pytest.mark.cxx
@every_operator
def test_auto_takes_a_cpus_kernels_unless_it_is_small_trains_or_exports(name, monkeypatch):
    operator, inputs = case(name, torch.randn(2, 4, 5, 6))
    with Calls() as calls:
        operator(**inputs)
    assert not calls.seen
    monkeypatch.setattr(backends, "MIN_CPU_ELEMENTS", inputs["x"].numel())
    with Calls() as calls:
        operator(**inputs)
    assert calls.seen

    class Layer(torch.nn.Module):
        def forward(self, x):
            return operator(**inputs | {"x": x})

    assert "styleforge" not in torch.export.export(Layer(), (inputs["x"],)).graph_module.code
    with Calls() as calls:
        Layer()(inputs["x"].requires_grad_())
    assert not calls.seen
