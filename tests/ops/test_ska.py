import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleforge import StyleForgeError
from styleforge.ops import ska

DTYPES = st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64])
ORDERS = {
    "contiguous": (0, 1, 2, 3, 4),
    "from a channels-last convolution": (0, 3, 4, 1, 2),
    "channels_last_3d": (0, 2, 3, 4, 1),
}


def weights(backend, shape, order, dtype):
    w = torch.empty_permuted(shape, ORDERS[order], dtype=dtype, device=backend.device)
    return w.normal_()


def test_golden(backend, golden, channels_last):
    backend.check_golden(ska, golden[1], channels_last=channels_last)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(2, 128, 19, 40), (3, 256, 14, 14)])
def test_lsnet_in_every_layout(fused, shape, order, channels_last):
    samples, channels, *size = shape
    x = fused.randn(*shape, dtype=torch.float16, channels_last=channels_last)
    w = weights(fused, (samples, channels // 8, 9, *size), order, x.dtype)
    assert fused.check(ska, {"x": x, "w": w})["dw"].stride() == w.stride()


@given(
    st.integers(1, 3),
    st.sampled_from([1, 3, 8, 24]),
    st.sampled_from([0, 1, 8, 40, 101]),
    st.sampled_from([1, 3, 5, 7, 9]),
    st.integers(1, 20),
    st.sampled_from([1, 2, 7, 12, 16, 130]),
    DTYPES,
    st.booleans(),
    st.sampled_from(list(ORDERS)),
)
def test_any_shape(fused, samples, shared, more, k, height, width, dtype, channels_last, order):
    x = fused.randn(samples, shared + more, height, width, dtype=dtype, channels_last=channels_last)
    w = weights(fused, (samples, shared, k * k, height, width), order, dtype)
    fused.check(ska, {"x": x, "w": w})


def test_weights_may_be_broadcast(backend):
    w = backend.randn(1, 2, 9, 1, 1).expand(2, 2, 9, 6, 8)
    backend.check(ska, {"x": backend.randn(2, 4, 6, 8), "w": w})


def outside_taps(k, height, width):
    """A mask (k², H, W) of the taps that fall outside the image."""
    a, b, i, j = torch.meshgrid(*map(torch.arange, (k, k, height, width)), indexing="ij")
    row, column = i + a - k // 2, j + b - k // 2
    return ((row < 0) | (row >= height) | (column < 0) | (column >= width)).flatten(0, 1)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("k", "height", "width"), [(3, 5, 16), (5, 1, 7), (9, 6, 2)])
def test_a_tap_outside_the_image_is_left_out(backend, k, height, width, order, channels_last):
    x, dy = (backend.randn(2, 16, height, width, channels_last=channels_last) for _ in range(2))
    w = weights(backend, (2, 8, k * k, height, width), order, x.dtype)
    outside = outside_taps(k, height, width).to(backend.device)
    expected = backend.check(ska, {"x": x, "w": w}, dy)
    for value in (torch.nan, torch.inf):
        found = backend.run(ska, {"x": x, "w": w.masked_fill_(outside, value)}, dy)
        torch.testing.assert_close(found, expected, rtol=0, atol=0)

    found = backend.run(ska, {"x": x, "w": w.fill_(torch.nan)}, dy.fill_(torch.nan))
    assert found["y"].isnan().all()
    if "dw" in found:
        assert torch.equal(found["dw"].isnan(), ~outside.expand_as(w))
        assert not found["dw"][..., outside].any()


def test_offsets_beyond_31_bits(gpu, huge, channels_last):
    x = gpu.randn(1, 64, 512, 256, dtype=torch.float16, channels_last=channels_last)
    inputs, dy = {"x": x, "w": gpu.randn(1, 8, 9, 512, 256, dtype=x.dtype)}, torch.randn_like(x)
    alone = gpu.check(ska, inputs, dy)
    found = gpu.run(
        ska, {n: torch.cat([t] * 260) for n, t in inputs.items()}, torch.cat([dy] * 260)
    )
    assert all(torch.equal(found[name][-1:], alone[name]) for name in alone)


@pytest.mark.parametrize(
    ("x", "w", "named"),
    [
        ((2, 4, 5), (2, 2, 9, 5, 6), "x must be"),
        ((2, 4, 5, 6), (2, 18, 5, 6), "w must have shape"),
        ((2, 4, 5, 6), (1, 2, 9, 5, 6), "w must have shape"),
        ((2, 4, 5, 6), (2, 2, 9, 6, 5), "w must have shape"),
        ((2, 4, 5, 6), (2, 5, 9, 5, 6), "w must have 1 to 4 weight channels"),
        ((2, 4, 5, 6), (2, 0, 9, 5, 6), "w must have 1 to 4 weight channels"),
        ((2, 4, 5, 6), (2, 2, 4, 5, 6), "odd k"),
        ((2, 4, 5, 6), (2, 2, 7, 5, 6), "odd k"),
    ],
)
def test_a_bad_argument_is_named(x, w, named):
    with pytest.raises(StyleForgeError, match=named):
        ska(torch.zeros(x), torch.zeros(w))
