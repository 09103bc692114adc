"""Our own convolutions against F.conv2d, in each form that a network gives them."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.ir.conv import ConvShape
from styleforge.engine.ir.layout import BORDERED, FeatureMap, Layout, pack, unpack
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, pack_grain
from styleforge.engine.reference import moments
from styleforge.engine.reference.stock import to_pixels
from styleforge.engine.sm90.conv import pack_conv
from styleforge.engine.sm90.tiling import Tiling
from styleforge.engine.sm90.weights import pack_weights
from styleforge.ops._norm.cuda_core import merge_partials
from tests.engine.convs import conv2d, materialised
from tests.engine.sm90 import emulation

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
    packed = pack_weights(shape, weight, torch.float64)
    assert packed.numel() * 2 == shape.groups * shape.weight_bytes
    torch.testing.assert_close(emulation.convolved(x, shape, packed), conv2d(x, shape, weight))


def source_for(form, shape, samples, height, width):
    if form == "photo":
        pixels = torch.randint(256, (samples, height, width, 3), dtype=torch.uint8, device="cuda")
        return PixelInput(
            pixels, pack_grain(8 * torch.randn(3, 24, 24, device="cuda").half()), 128.0
        )
    x, skip = torch.randn(2, samples, shape.inputs, height + 2, width + 2, device="cuda").half()
    if form == "bordered":
        return FeatureMap(x.contiguous(memory_format=torch.channels_last), height, width, BORDERED)
    x = pack(x[:, :, 2:, 2:], BORDERED if samples == 3 else Layout())
    skip = emulation.in_chunks(skip[:, :, 2:, 2:])
    x.data.add_(torch.randn(samples, shape.inputs, 1, 1, device="cuda"))
    weight, bias = torch.randn(2, shape.inputs, device="cuda")
    found = moments.reduce(unpack(x), shape.inputs // (1 if form == "relu" else 4))
    if form == "skip":
        return DeferredNorm(x, found, weight, bias, 1e-5, "identity", skip)
    return DeferredNorm(x, found, weight, bias, 1e-5, form, None)


@pytest.mark.hopper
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
def test_to_a_map(form, shape, saves, size):
    source, weight = source_for(form, shape, *size), weight_for(shape, "cuda")
    conv = pack_conv(shape, weight, weight.device)
    y, partials, saved = conv.to_map(source, save_input=saves, reverse=size[0] % 2 == 1)

    x = materialised(source)
    expected = conv2d(x, shape, weight)
    tolerance = 6e-3 * expected.std().item()
    torch.testing.assert_close(unpack(y).double(), expected, rtol=1e-3, atol=tolerance)
    found, own = merge_partials(partials, shape.outputs), moments.reduce(unpack(y), shape.outputs)
    torch.testing.assert_close(found, own, rtol=1e-4, atol=1e-4)
    assert (saved is not None) == saves
    if saves:
        torch.testing.assert_close(
            saved.data, emulation.in_chunks(x.data).data, rtol=3e-3, atol=1e-2
        )


@pytest.mark.hopper
@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(("form", "taps"), [("relu", 9), ("silu", 5)])
def test_to_pixels(form, taps, size):
    shape, (_, height, width) = ConvShape(32, 3, taps), size
    source, weight = source_for(form, shape, *size), 80 * weight_for(shape, "cuda")
    bias = torch.tensor([100.0, 127.5, 140.3], device="cuda")
    conv = pack_conv(shape, weight, weight.device)
    pixels = conv.to_pixels(source, bias, height - 1, width - 3)

    planes = conv2d(materialised(source), shape, weight) + bias[:, None, None]
    error = (pixels.float() - to_pixels(planes[:, :, :-1, :-3])).abs()
    assert error.max() <= 1
    assert error.mean() < 0.1


@pytest.mark.hopper
def test_a_flat_map_has_its_value_for_a_mean_and_no_spread():
    shape, pixels = ConvShape(3, 32, 9), torch.full((1, 99, 131, 3), 255, dtype=torch.uint8).cuda()
    conv = pack_conv(shape, 9 * weight_for(shape), pixels.device)
    y, partials, _ = conv.to_map(PixelInput(pixels, conv.weight.new_zeros(1, 1, 4), 0.0))
    _, mean, squares = merge_partials(partials, 32).unbind(2)
    torch.testing.assert_close(mean, y.data[:, :, 0, 0].float(), rtol=1e-3, atol=0)
    assert (squares / (99 * 131)).sqrt().max() <= 1e-3 * mean.abs().max()
