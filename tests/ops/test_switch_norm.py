import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleforge import StyleForgeError
from styleforge.ops import switch_norm, switch_norm_abs

RUNNING = ("running_mean", "running_var")
DTYPES = st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64])


def test_golden(backend, golden, channels_last):
    options, tensors = golden
    if options["variant"] == "abs":
        backend.check_golden(switch_norm_abs, tensors, RUNNING, channels_last, eps=options["eps"])
    else:
        backend.check_golden(
            switch_norm,
            tensors,
            RUNNING,
            channels_last,
            training=options["training"],
            eps=options["eps"],
            momentum=options["momentum"] if options["using_moving_average"] else None,
        )


def case(backend, variant, x, per_sample=False):
    """The operator, its differentiable inputs, and the rest."""
    channels, dtype = x.shape[1], torch.promote_types(x.dtype, torch.float32)
    shapes = dict.fromkeys(("weight", "bias"), x.shape[not per_sample : 2])
    options = {name: backend.randn(channels, dtype=dtype).abs() for name in RUNNING}
    if variant == "abs":
        shapes |= dict.fromkeys(("w_in", "w_ln", "w_bn"), (channels,))
    else:
        shapes |= dict.fromkeys(("mean_weight", "var_weight"), (2 if variant == "no batch" else 3,))
        options = options if variant == "evaluation" else {"training": True}
    inputs = {name: backend.randn(*shape, dtype=dtype) for name, shape in shapes.items()}
    return switch_norm_abs if variant == "abs" else switch_norm, {"x": x, **inputs}, options


@given(
    st.sampled_from(["abs", "training", "evaluation", "no batch"]),
    st.sampled_from([1, 2, 5, 300]),
    st.sampled_from([1, 3, 8, 100, 1100]),
    st.sampled_from([3, 49, 64, 1000, 120_000]),
    DTYPES,
    st.booleans(),
    st.booleans(),
)
def test_any_shape(fused, variant, samples, channels, pixels, dtype, channels_last, per_sample):
    pixels = min(pixels, 2_000_000 // (samples * channels))
    x = fused.randn(samples, channels, 1, pixels) + fused.randn(samples, channels, 1, 1)
    x = fused.place(x, dtype, channels_last)
    operator, inputs, options = case(fused, variant, x, per_sample)
    fused.check(operator, inputs, error=1e-4, **options)


@pytest.mark.parametrize("variant", ["abs", "training"])
def test_a_large_mean_does_not_cancel(backend, variant, channels_last):
    x = backend.randn(2, 8, 50, 50, channels_last=channels_last) * 0.01 + 100
    operator, inputs, options = case(backend, variant, x)
    if variant == "abs":
        options = {"running_mean": x.mean((0, 2, 3)), "running_var": x.var((0, 2, 3))}
    # float32 holds a mean of 100 to 4e-6, which is 4e-4 of the spread. The mixing weights are left
    # out: their gradients come from the differences between such means.
    options |= {name: inputs.pop(name) for name in list(inputs)[3:]}
    backend.check(operator, inputs, error=2e-3, **options)


def test_offsets_beyond_31_bits(gpu, huge, channels_last):
    small = gpu.randn(1, 8, 1024, 1024, dtype=torch.float16, channels_last=channels_last)
    operator, inputs, options = case(gpu, "evaluation", small)
    dy = torch.randn_like(small)
    alone = gpu.check(operator, inputs, dy, error=1e-4, **options)
    x, dy = (torch.cat([each] * 260) for each in (small, dy))
    found = gpu.run(operator, inputs | {"x": x}, dy, **options)
    torch.testing.assert_close([found["y"][-1:], found["dx"][-1:]], [alone["y"], alone["dx"]])


def test_abs_updates_its_running_statistics_only_with_a_momentum(backend):
    x = backend.randn(3, 4, 5, 6)
    _, inputs, running = case(backend, "abs", x)
    before = {name: each.clone() for name, each in running.items()}
    y = switch_norm_abs(**inputs, **running, backend=backend.name)
    torch.testing.assert_close(running, before, rtol=0, atol=0)
    assert torch.equal(switch_norm_abs(**inputs, **running, momentum=0.75, backend=backend.name), y)
    for name, batch in zip(RUNNING, (x.mean((0, 2, 3)), x.var((0, 2, 3))), strict=True):
        torch.testing.assert_close(running[name], 0.75 * before[name] + 0.25 * batch)


def test_backward_uses_the_running_statistics_that_forward_saw(backend):
    _, inputs, running = case(backend, "abs", backend.randn(3, 4, 5, 6))
    dy = torch.randn_like(inputs["x"])
    still = backend.run(switch_norm_abs, inputs, dy, **running)
    moved = backend.run(switch_norm_abs, inputs, dy, **running, momentum=0.0)
    torch.testing.assert_close(moved, still, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("variant", "arguments", "named"),
    [
        ("training", {"x": torch.zeros(2, 3, 4)}, "x must be"),
        ("training", {"x": torch.zeros(2, 3, 1, 1)}, "more than one pixel"),
        ("training", {"mean_weight": torch.zeros(4)}, "mean_weight must have shape"),
        ("training", {"var_weight": torch.zeros(2)}, "var_weight must have shape"),
        ("training", {"running_mean": torch.zeros(3)}, "running_var is needed"),
        ("training", {"training": False}, "running_mean is needed"),
        ("training", {"momentum": 1.5}, "momentum"),
        ("abs", {"w_ln": torch.zeros(2)}, "w_ln must have shape"),
        ("abs", {"running_var": torch.zeros(2)}, "running_var must have shape"),
        ("abs", {"bias": torch.zeros(1, 2, 1, 1)}, "bias must have shape"),
    ],
)
def test_a_bad_argument_is_named(backend, variant, arguments, named):
    operator, inputs, options = case(backend, variant, backend.randn(2, 3, 4, 4))
    arguments = {n: backend.place(v) if torch.is_tensor(v) else v for n, v in arguments.items()}
    with pytest.raises(StyleForgeError, match=named):
        operator(**inputs | options | arguments)
