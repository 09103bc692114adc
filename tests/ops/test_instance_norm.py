import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from styleforge import StyleForgeError
from styleforge.ops import instance_norm

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: z.clamp(min=0),
    "silu": lambda z: z * z.sigmoid(),
    "gelu": lambda z: z * (1 + (z / 2**0.5).erf()) / 2,
    "gelu_tanh": lambda z: F.gelu(z, approximate="tanh"),
}
DTYPES = [torch.float16, torch.bfloat16, torch.float32]


def exact(x, weight=None, bias=None, activation="identity"):
    variance, mean = torch.var_mean(x.double(), (2, 3), correction=0, keepdim=True)
    z = (x.double() - mean) / (variance + 1e-5).sqrt()
    z = z if weight is None else z * weight.double()[..., None, None]
    z = z if bias is None else z + bias.double()[..., None, None]
    return ACTIVATIONS[activation](z)


def assert_rounded_once(y, expected, atol=2e-5):
    torch.testing.assert_close(y.double(), expected, rtol=torch.finfo(y.dtype).eps, atol=atol)


def on_gpu(x, dtype=torch.float32):
    return x.to("cuda", dtype, memory_format=torch.channels_last)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("shape", [(5,), (2, 5)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_stock_backend_follows_the_definition(activation, shape, layout):
    x = torch.randn(2, 5, 6, 7).contiguous(memory_format=layout)
    weight, bias = torch.randn(2, *shape)
    y = instance_norm(x, weight, bias, activation=activation, backend="torch")
    assert_rounded_once(y, exact(x, weight, bias, activation))
    assert y.is_contiguous(memory_format=layout)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"x": torch.zeros(2, 3)}, "x must be"),
        ({"x": torch.zeros(1, 3, 4, 4, dtype=torch.int32)}, "x must be"),
        ({"x": torch.zeros(2, 3, 1, 1)}, "more than one pixel"),
        ({"weight": torch.zeros(4)}, "weight must have shape"),
        ({"bias": torch.zeros(3, device="meta")}, "bias is on meta"),
        ({"eps": -1.0}, "eps"),
        ({"activation": "tanh"}, "activation"),
        ({"backend": "cuda"}, "backend"),
        ({"backend": "fused"}, "NVIDIA GPU"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(StyleForgeError, match=named):
        instance_norm(**{"x": torch.zeros(2, 3, 4, 4), **arguments})


def test_an_empty_batch_stays_empty():
    assert instance_norm(torch.zeros(0, 3, 4, 4), backend="torch").shape == (0, 3, 4, 4)


def test_importing_is_light(python):
    code = (
        "import sys, torch, styleforge.ops, styleforge.runtime.compiler as compiler\n"
        "print({'gradio', 'av'} & set(sys.modules), torch.cuda.is_initialized(),"
        " compiler.toolchain.cache_info().misses)"
    )
    assert python(code) == "set() False 0"


@pytest.mark.gpu
class TestFused:
    @pytest.mark.parametrize("dtype", DTYPES)
    @pytest.mark.parametrize("activation", ACTIVATIONS)
    def test_every_type_and_activation(self, dtype, activation):
        x = on_gpu(3 * torch.randn(2, 32, 37, 53) + 1, dtype)
        weight, bias = torch.randn(2, 32, device="cuda")
        y = instance_norm(x, weight, bias, activation=activation, backend="fused")
        assert_rounded_once(y, exact(x, weight, bias, activation))
        assert y.dtype == dtype
        assert y.is_contiguous(memory_format=torch.channels_last)

    @given(
        st.integers(1, 5), st.sampled_from([1, 3, 8, 24, 100, 128, 320, 1032]),
        st.integers(2, 70), st.integers(2, 70), st.sampled_from(DTYPES),
    )  # fmt: skip
    def test_any_shape_with_a_style_per_sample(self, samples, channels, height, width, dtype):
        x = on_gpu(torch.randn(samples, channels, height, width), dtype)
        weight, bias = torch.randn(2, samples, channels, device="cuda")
        assert_rounded_once(instance_norm(x, weight, bias, backend="fused"), exact(x, weight, bias))

    def test_a_large_mean_does_not_cancel(self):
        x = on_gpu(torch.randn(1, 16, 300, 300) * 0.01 + 100)
        # float32 holds a mean of 100 to 4e-6, which is 4e-4 of the spread.
        assert_rounded_once(instance_norm(x, backend="fused"), exact(x), atol=3e-3)

    def test_a_variance_beyond_float16_does_not_overflow(self):
        x = on_gpu(torch.randn(1, 8, 64, 64).sign() * 512, torch.float16)
        assert_rounded_once(instance_norm(x, backend="fused"), exact(x))

    def test_a_flat_plane_gives_the_bias(self):
        x, bias = on_gpu(torch.full((1, 8, 99, 99), 0.7)), torch.randn(8, device="cuda")
        y = instance_norm(x, bias=bias, backend="fused")
        assert torch.equal(y, bias[:, None, None].expand_as(y))

    def test_misaligned_input(self):
        x = torch.randn(1 + 9 * 9 * 16, device="cuda").half()[1:].view(1, 9, 9, 16)
        x = x.permute(0, 3, 1, 2)
        assert_rounded_once(instance_norm(x, backend="fused"), exact(x))

    def test_offsets_beyond_32_bits(self):
        if torch.cuda.mem_get_info()[0] < 20 * 2**30:
            pytest.skip("Needs 20 GiB of GPU memory.")
        x = torch.randn(1, 4200, 4100, 256, device="cuda", dtype=torch.float16).permute(0, 3, 1, 2)
        y = instance_norm(x, backend="fused")
        assert_rounded_once(y[:, -2:], exact(x[:, -2:]))

    def test_results_repeat_bit_for_bit(self):
        x = on_gpu(torch.randn(1, 64, 400, 400))
        assert torch.equal(instance_norm(x, backend="fused"), instance_norm(x, backend="fused"))

    def test_what_the_kernels_cannot_do_is_refused_or_left_to_stock(self):
        x = torch.randn(2, 8, 5, 5, device="cuda")
        refused = {"layout": x, "float64": on_gpu(x, torch.float64)}
        refused["gradients"] = on_gpu(x).requires_grad_()
        for reason, each in refused.items():
            with pytest.raises(StyleForgeError, match=reason):
                instance_norm(each, backend="fused")
            assert_rounded_once(instance_norm(each).detach(), exact(x))
