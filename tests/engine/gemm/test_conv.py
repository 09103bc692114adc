"""Our own convolutions against F.conv2d, in each form that a network gives them."""

import contextlib
import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.cuda.norm import as_moments
from styleforge.engine.gemm.tiling import Tiling
from styleforge.engine.ir.conv import ConvShape
from styleforge.engine.ir.layout import BORDERED, FeatureMap, Layout, pack, unpack
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, pack_grain
from styleforge.engine.reference import moments
from styleforge.engine.reference.stock import to_pixels
from styleforge.engine.sm80 import conv as sm80
from styleforge.engine.sm90 import conv as sm90
from styleforge.engine.sm90.smem import weight_bytes
from tests import gpus
from tests.engine.convs import conv2d, materialised, zero_totals
from tests.engine.gemm import emulation

CHANNELS = (3, 32, 64, 128)
FITTING = [
    shape
    for sides in itertools.product(CHANNELS, CHANNELS, (1, 3, 5, 9), (1, 2), (1, 2))
    if (shape := Tiling(*sides)).is_supported
]
SIZES = [(2, 5, 6), (1, 8, 32), (3, 33, 67), (1, 301, 530), (140, 9, 10)]
"""Less than a tile, just one, ragged ones, many for each block, and more samples than blocks."""


def weight_for(shape, device="cpu"):
    weight = torch.randn(shape.outputs, shape.inputs, shape.size, shape.size, device=device)
    return (weight / weight[0].numel() ** 0.5).half()


@pytest.mark.parametrize("shape", FITTING, ids=str)
@settings(max_examples=5)
@given(st.integers(5, 20), st.integers(5, 20))
def test_the_weights_are_rewritten_exactly(shape, height, width):
    x = pack(torch.randn(2, shape.inputs, height, width, dtype=torch.float64), Layout())
    weight = weight_for(shape)
    packed, expected = sm90.pack_weights(shape, weight), conv2d(x, shape, weight)
    assert packed.numel() * 2 == shape.groups * weight_bytes(shape)
    rows = emulation.from_wgmma(shape, packed)
    torch.testing.assert_close(emulation.convolved(x, shape, rows), expected)
    assert torch.equal(emulation.from_fragments(shape, sm80.pack_weights(shape, weight)), rows)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("hopper", marks=pytest.mark.hopper),
        *(pytest.param(card, marks=pytest.mark.gpu) for card in ("mma", *gpus.SMALLER)),
    ],
)
def pack_conv(request):
    """The Hopper kernel, and the mma kernel as this GPU and each smaller card would get it."""
    with gpus.imposed(request.param) if request.param in gpus.SMALLER else contextlib.nullcontext():
        yield (sm90 if request.param == "hopper" else sm80).pack_conv


def as_saved(x, pack_conv):
    return emulation.in_chunks(x) if pack_conv is sm90.pack_conv else pack(x, BORDERED)


def source_for(pack_conv, form, shape, samples, height, width):
    if form == "photo":
        pixels = torch.randint(256, (samples, height, width, 3), dtype=torch.uint8, device="cuda")
        return PixelInput(
            pixels, pack_grain(8 * torch.randn(3, 24, 24, device="cuda").half()), 128.0
        )
    x, skip = torch.randn(2, samples, shape.inputs, height + 2, width + 2, device="cuda").half()
    if form == "bordered":
        return FeatureMap(x.contiguous(memory_format=torch.channels_last), height, width, BORDERED)
    x = pack(x[:, :, 2:, 2:], BORDERED if samples == 3 else Layout())
    skip = as_saved(skip[:, :, 2:, 2:], pack_conv)
    x.data.add_(torch.randn(samples, shape.inputs, 1, 1, device="cuda"))
    weight, bias = torch.randn(2, shape.inputs, device="cuda")
    found = moments.reduce(unpack(x), shape.inputs // (1 if form == "relu" else 4))
    if form == "skip":
        return DeferredNorm(x, found, weight, bias, 1e-5, "identity", skip)
    return DeferredNorm(x, found, weight, bias, 1e-5, form, None)


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(
    ("form", "shape", "saves"),
    [
        ("photo", ConvShape(3, 32, 9), False),
        ("photo", ConvShape(3, 32, 5), False),
        ("relu", ConvShape(32, 64, 3, stride=2), False),
        ("relu", ConvShape(64, 128, 3, stride=2), False),
        ("relu", ConvShape(128, 128, 3), True),
        ("skip", ConvShape(128, 128, 3), True),
        ("skip", ConvShape(128, 64, 3), False),
        ("skip", ConvShape(128, 64, 3, up=2), False),
        ("relu", ConvShape(64, 32, 3, up=2), False),
        ("bordered", ConvShape(32, 64, 3), False),
        ("bordered", ConvShape(64, 128, 3), False),
        ("bordered", ConvShape(64, 32, 3), False),
        ("bordered", ConvShape(32, 32, 3), False),
    ],
    ids=str,
)
def test_to_a_map(pack_conv, form, shape, saves, size):
    source, weight = source_for(pack_conv, form, shape, *size), weight_for(shape, "cuda")
    conv = pack_conv(shape, weight, weight.device)
    groups = shape.outputs // (4 if size[0] == 3 else 1)
    zeros = zero_totals(size[0], groups, "cuda")
    y, totals, saved = conv.to_map(source, zeros, save_input=saves, reverse=size[0] % 2 == 1)

    x = materialised(source)
    expected = conv2d(x, shape, weight)
    tolerance = 6e-3 * expected.std().item()
    torch.testing.assert_close(unpack(y).double(), expected, rtol=1e-3, atol=tolerance)
    found, own = as_moments(totals), moments.reduce(unpack(y), groups)
    torch.testing.assert_close(found, own, rtol=1e-4, atol=1e-4)
    assert (saved is not None) == saves
    if saves:
        torch.testing.assert_close(
            saved.data, as_saved(x.data, pack_conv).data, rtol=3e-3, atol=1e-2
        )


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(("form", "taps"), [("relu", 9), ("silu", 5)])
def test_to_pixels(pack_conv, form, taps, size):
    shape, (_, height, width) = ConvShape(32, 3, taps), size
    source, weight = source_for(pack_conv, form, shape, *size), 80 * weight_for(shape, "cuda")
    bias = torch.tensor([100.0, 127.5, 140.3], device="cuda")
    conv = pack_conv(shape, weight, weight.device)
    pixels = conv.to_pixels(source, bias, height - 1, width - 3)

    planes = conv2d(materialised(source), shape, weight) + bias[:, None, None]
    error = (pixels.float() - to_pixels(planes[:, :, :-1, :-3])).abs()
    assert error.max() <= 1
    assert error.mean() < 0.1


def test_a_flat_map_has_its_value_for_a_mean_and_no_spread(pack_conv):
    shape, pixels = ConvShape(3, 32, 9), torch.full((1, 99, 131, 3), 255, dtype=torch.uint8).cuda()
    conv = pack_conv(shape, 9 * weight_for(shape), pixels.device)
    source = PixelInput(pixels, conv.weight.new_zeros(1, 1, 4), 0.0)
    y, totals, _ = conv.to_map(source, zero_totals(1, 32, "cuda"))
    _, mean, squares = as_moments(totals).unbind(2)
    torch.testing.assert_close(mean, y.data[:, :, 0, 0].float(), rtol=1e-3, atol=0)
    assert (squares / (99 * 131)).sqrt().max() <= 1e-3 * mean.abs().max()


@pytest.mark.parametrize(("mean", "spread"), [(0, 1e-3), (1, 1), (1000, 1), (0, 8000)])
def test_the_totals_are_accurate_at_any_scale_and_the_same_in_every_run(pack_conv, mean, spread):
    shape, weight = ConvShape(32, 64, 3), torch.zeros(64, 32, 3, 3)
    weight[:, :, 1, 1] = torch.eye(32).repeat(2, 1)
    x = pack((mean + spread * torch.randn(1, 32, 500, 700, device="cuda")).half(), BORDERED)
    conv = pack_conv(shape, weight, x.data.device)
    runs = [conv.to_map(x, zero_totals(1, 64, "cuda")) for _ in range(20)]
    assert all(torch.equal(run.partials, runs[0].partials) for run in runs)
    count, found, squares = as_moments(runs[0].partials).double().unbind(2)
    variance, exact = torch.var_mean(runs[0].y.data.double(), (2, 3), correction=0)
    torch.testing.assert_close(found, exact, rtol=1e-6, atol=1e-5 * spread)
    torch.testing.assert_close(squares / count, variance, rtol=1e-4, atol=0)
