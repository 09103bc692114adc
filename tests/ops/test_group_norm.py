"""GroupNorm, and InstanceNorm, which shares its kernels."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from styleforge import StyleForgeError
from styleforge.ops import group_norm, instance_norm
from styleforge.ops._common.tensors import dense

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: z.clamp(min=0),
    "leaky_relu": lambda z: z.clamp(min=0) + 0.01 * z.clamp(max=0),
    "silu": lambda z: z * z.sigmoid(),
    "gelu": lambda z: z * (1 + (z / 2**0.5).erf()) / 2,
    "gelu_tanh": lambda z: z * (1 + ((2 / torch.pi) ** 0.5 * (z + 0.044715 * z**3)).tanh()) / 2,
}
DTYPES = st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64])


def style(backend, *shape, dtype=torch.float32):
    return {name: backend.randn(*shape, dtype=dtype) for name in ("weight", "bias")}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("shape", [(6,), (2, 6)])
def test_the_definition(backend, activation, shape):
    x = backend.randn(2, 6, 5, 7, dtype=torch.float64)
    weight, bias = style(backend, *shape, dtype=torch.float64).values()
    options = {"activation": activation, "backend": backend.name}
    for groups, y in (
        (2, group_norm(x, 2, weight, bias, 0.1, **options)),
        (6, instance_norm(x, weight, bias, 0.1, **options)),
    ):
        grouped = x.view(2, groups, -1)
        variance, mean = torch.var_mean(grouped, 2, correction=0, keepdim=True)
        z = ((grouped - mean) / (variance + 0.1).sqrt()).view_as(x)
        z = z * weight[..., None, None] + bias[..., None, None]
        torch.testing.assert_close(y, ACTIVATIONS[activation](z), rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("shape", [(3, 6), (2, 6, 11), (2, 6, 4, 5), (2, 6, 3, 4, 5)])
def test_every_rank_agrees_with_pytorch(backend, shape, channels_last):
    inputs = {"x": backend.randn(*shape, channels_last=channels_last), **style(backend, 6)}
    found = backend.check(group_norm, inputs, num_groups=2)
    torch.testing.assert_close(found["y"], F.group_norm(inputs["x"], 2, *[*inputs.values()][1:]))
    assert found["y"].stride() == inputs["x"].stride()
    if len(shape) > 2:
        y = backend.check(instance_norm, inputs)["y"]
        torch.testing.assert_close(y, F.instance_norm(inputs.pop("x"), **inputs))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("size", [(12, 20), (200, 300)], ids=["in_registers", "in_two_passes"])
def test_every_activation(fused, activation, size, channels_last):
    x = 3 * fused.randn(2, 16, *size, channels_last=channels_last) + 1
    inputs = {"x": x, **style(fused, 16)}
    z = group_norm(**inputs, num_groups=2, backend="torch")
    dy = torch.randn_like(x) * (z.abs() > 1e-4)  # at ReLU's kink, rounding picks the side
    fused.check(group_norm, inputs, dy, num_groups=2, activation=activation)


@pytest.mark.parametrize("slope", [0, 0.2, 1.5, -0.5])
def test_a_leaky_relu_takes_any_slope(backend, slope, dtype):
    inputs = {"x": backend.randn(2, 6, 5, 7, dtype=dtype), **style(backend, 6)}
    options = {"activation": "leaky_relu", "negative_slope": slope}
    z = F.instance_norm(inputs["x"].double(), **{n: inputs[n].double() for n in ("weight", "bias")})
    y = instance_norm(**inputs, **options, backend=backend.name)
    torch.testing.assert_close(
        y,
        F.leaky_relu(z, slope).to(dtype),
        **({"rtol": 0.02, "atol": 1e-3} if dtype.itemsize == 2 else {}),
    )
    backend.check(group_norm, inputs, num_groups=2, **options)


@pytest.mark.parametrize("slope", [None, "0.1", torch.nan, torch.inf])
def test_a_slope_must_be_a_finite_number(slope):
    with pytest.raises(StyleForgeError, match="negative_slope must be a finite number"):
        instance_norm(torch.ones(1, 2, 3), activation="leaky_relu", negative_slope=slope)


@given(
    st.integers(1, 5),
    st.sampled_from([1, 2, 3, 4, 10, 64, 300]),
    st.sampled_from([1, 2, 5, 32]),
    st.sampled_from([2, 7, 49, 64, 250, 1024, 4000, 36_001, 70_000]),
    DTYPES,
    st.booleans(),
    st.booleans(),
)
def test_any_shape(fused, samples, group, groups, pixels, dtype, channels_last, per_sample):
    channels = group * groups
    pixels = min(pixels, 2_000_000 // (samples * channels))
    x = fused.randn(samples, channels, pixels, dtype=dtype, channels_last=channels_last)
    inputs = {"x": x, **style(fused, *x.shape[not per_sample : 2], dtype=dtype)}
    # A group of two values has a gradient that is all cancellation.
    error = 1e-5 if group * pixels > 4 else 1e-3
    fused.check(group_norm, inputs, error=error, num_groups=groups, activation="silu")


@pytest.mark.parametrize(
    ("weight", "bias"), [(None, None), ((8,), None), (None, (3, 8)), ((3, 8), (8,))]
)
def test_weight_and_bias_are_independent(backend, weight, bias):
    weight, bias = (shape and backend.randn(*shape) for shape in (weight, bias))
    backend.check(instance_norm, {"x": backend.randn(3, 8, 6, 6), "weight": weight, "bias": bias})


def test_parameters_may_be_strided_and_of_two_types(backend):
    weight, bias = backend.randn(3, 20)[:, 1:17:2], backend.randn(8, 3, dtype=torch.float64).T
    inputs = {"x": backend.randn(3, 8, 6, 6), "weight": weight, "bias": bias}
    backend.check(instance_norm, inputs)


class TestWhereOtherKernelsFailed:
    @pytest.mark.parametrize(
        ("shape", "groups", "dtype", "channels_last"),
        [
            pytest.param((1, 48, 32, 32), 16, torch.float32, False, id="groups of three"),
            pytest.param((1, 48, 32, 32), 16, torch.float32, True, id="three, channels-last"),
            pytest.param((256, 64, 64, 64), 16, torch.bfloat16, True, id="a long sum for dweight"),
            pytest.param((2048, 384, 1, 1), 32, torch.float32, False, id="strides of both layouts"),
            pytest.param((2048, 384, 1, 1), 32, torch.float32, True, id="the same, channels-last"),
            pytest.param((20, 100, 35, 45), 5, torch.float32, True, id="the layout is kept"),
        ],
    )
    def test_shapes(self, fused, shape, groups, dtype, channels_last):
        if fused.device == "cpu":
            shape = (min(shape[0], 8), *shape[1:])
        x = fused.randn(*shape, dtype=dtype, channels_last=channels_last)
        inputs = {"x": x, **style(fused, shape[1], dtype=dtype)}
        found = fused.check(group_norm, inputs, num_groups=groups)
        layout = torch.channels_last if channels_last else torch.contiguous_format
        assert all(found[name].is_contiguous(memory_format=layout) for name in ("y", "dx"))

    @pytest.mark.parametrize("size", [32, 300])
    def test_a_large_mean_does_not_cancel(self, backend, size, channels_last):
        x = backend.randn(1, 16, size, size, channels_last=channels_last) * 0.01 + 100
        # float32 holds a mean of 100 to 4e-6, which is 4e-4 of the spread.
        backend.check(group_norm, {"x": x, **style(backend, 16)}, error=2e-3, num_groups=4)

    def test_a_variance_beyond_float16_does_not_overflow(self, backend, channels_last):
        x = backend.randn(1, 8, 64, 64, dtype=torch.float16, channels_last=channels_last)
        backend.check(group_norm, {"x": x.sign() * 512, **style(backend, 8)}, num_groups=2)

    def test_offsets_beyond_31_bits(self, gpu, huge, channels_last):
        layout = torch.channels_last if channels_last else torch.contiguous_format
        options = {"dtype": torch.bfloat16, "device": "cuda", "memory_format": layout}
        x, dy = (torch.empty(1, 128, 16128, 1200, **options).normal_() for _ in range(2))
        inputs = {"x": x, **style(gpu, 128)}
        found = gpu.run(group_norm, inputs, dy, num_groups=32)
        last = {name: t[:, -4:] if t.ndim == 4 else t[-4:] for name, t in (inputs | found).items()}
        alone = gpu.check(group_norm, {n: last[n] for n in inputs}, dy[:, -4:], num_groups=1)
        torch.testing.assert_close({n: last[n] for n in alone}, alone, rtol=1e-2, atol=1e-2)


def test_one_plane_beyond_31_bits(gpu, huge):
    x = torch.zeros(1, 1, 2**31 + 2**29 + 1, dtype=torch.float16, device="cuda")
    x[..., 2**31 :] = 1  # a fifth of them: the mean is 0.2, and the deviation 0.4
    y = instance_norm(x, eps=0, backend="fused")
    assert [(part.min().item(), part.max().item()) for part in y.split(2**31, 2)] == [
        (-0.5, -0.5),
        (2, 2),
    ]


@pytest.mark.parametrize("size", [9, 333])
def test_a_flat_group_gives_the_bias(fused, size, channels_last):
    x = fused.place(torch.full((1, 8, size, size), 0.7), None, channels_last)
    bias = fused.randn(8)
    y = group_norm(x, 2, bias=bias, backend="fused")
    assert torch.equal(y, bias[:, None, None].expand_as(y))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"x": torch.zeros(3)}, "x must be"),
        ({"x": torch.zeros(1, 3, 4, 4, dtype=torch.int32)}, "x must be"),
        ({"weight": torch.zeros(4)}, "weight must have shape"),
        ({"weight": [1.0, 1.0, 1.0]}, "weight must be a"),
        ({"bias": torch.zeros(3, device="meta")}, "bias is on meta"),
        ({"eps": -1.0}, "eps"),
        ({"activation": "tanh"}, "activation"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    arguments = {"x": torch.zeros(2, 3, 4, 4), **arguments}
    with pytest.raises(StyleForgeError, match=named):
        instance_norm(**arguments)
    with pytest.raises(StyleForgeError, match=named):
        group_norm(**arguments, num_groups=3)


def test_bad_groups_and_planes_are_named():
    for groups in (0, 2, 1.5):
        with pytest.raises(StyleForgeError, match="num_groups"):
            group_norm(torch.zeros(2, 3, 4), groups)
    with pytest.raises(StyleForgeError, match="x needs more than one pixel"):
        instance_norm(torch.zeros(2, 3, 1, 1))


@pytest.mark.cxx
@pytest.mark.parametrize("value", [100.1, 12345.678])
def test_a_flat_group_has_its_value_for_a_mean_however_it_is_cut(value, channels_last):
    x = dense(torch.full((1, 28, 100, 100), value), channels_last)
    assert not group_norm(x, 4, backend="fused").any()
