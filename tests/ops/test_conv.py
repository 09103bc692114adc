"""Our own convolutions against F.conv2d, in each form that a network gives them."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.stock import to_pixels
from styleforge.ops import conv, moments, norm
from styleforge.ops.conv_shapes import Shape
from styleforge.ops.conv_weights import tiled
from styleforge.ops.layout import BORDERED, Layout, Map, pack, unpack
from styleforge.ops.sources import Pending, Photo, as_grain
from tests import tiles
from tests.tiles import plainly

CHANNELS = (3, 32, 64, 128)
FITTING = [
    shape
    for sides in itertools.product(CHANNELS, CHANNELS, (1, 3, 5, 9), (1, 2), (1, 2))
    if (shape := Shape(*sides)).fits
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
    rewritten = tiled(shape, weight, torch.float64, x.data.device)
    assert rewritten.weight.numel() * 2 == shape.groups * shape.weight_bytes
    torch.testing.assert_close(tiles.convolved(x, rewritten), plainly(x, shape, weight))


def source_for(form, shape, samples, height, width):
    if form == "photo":
        pixels = torch.randint(256, (samples, height, width, 3), dtype=torch.uint8, device="cuda")
        return Photo(pixels, as_grain(8 * torch.randn(3, 24, 24, device="cuda").half()), 128.0)
    x, skip = torch.randn(2, samples, shape.inputs, height + 2, width + 2, device="cuda").half()
    if form == "bordered":
        return Map(x.contiguous(memory_format=torch.channels_last), height, width, BORDERED)
    x = pack(x[:, :, 2:, 2:], BORDERED if samples == 3 else Layout())
    skip = tiles.in_chunks(skip[:, :, 2:, 2:])
    x.data.add_(torch.randn(samples, shape.inputs, 1, 1, device="cuda"))
    weight, bias = torch.randn(2, shape.inputs, device="cuda")
    found = moments.stock_gather(unpack(x), shape.inputs // (1 if form == "relu" else 4))
    if form == "skip":
        return Pending(x, found, weight, bias, 1e-5, "identity", skip)
    return Pending(x, found, weight, bias, 1e-5, form, None)


@pytest.mark.hopper
@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(
    ("form", "shape", "keeps"),
    [
        ("photo", Shape(3, 32, 9), False),
        ("photo", Shape(3, 32, 5), False),
        ("relu", Shape(32, 64, 3, stride=2), False),
        ("relu", Shape(64, 128, 3, stride=2), False),
        ("relu", Shape(128, 128, 3), True),
        ("skip", Shape(128, 128, 3), True),
        ("skip", Shape(128, 64, 3), False),
        ("skip", Shape(128, 64, 3, up=2), False),
        ("relu", Shape(64, 32, 3, up=2), False),
        ("bordered", Shape(32, 64, 3), False),
        ("bordered", Shape(64, 128, 3), False),
        ("bordered", Shape(64, 32, 3), False),
        ("bordered", Shape(32, 32, 3), False),
    ],
    ids=str,
)
def test_to_a_map(form, shape, keeps, size):
    source, weight = source_for(form, shape, *size), weight_for(shape, "cuda")
    ready = tiled(shape, weight, torch.float16, weight.device)
    y, partials, kept = conv.to_map(source, ready, keeps, backwards=size[0] % 2 == 1)

    x = tiles.written_out(source)
    expected = plainly(x, shape, weight)
    tolerance = 6e-3 * expected.std().item()
    torch.testing.assert_close(unpack(y).double(), expected, rtol=1e-3, atol=tolerance)
    found, own = norm.merge(partials, shape.outputs), moments.stock_gather(unpack(y), shape.outputs)
    torch.testing.assert_close(found, own, rtol=1e-4, atol=1e-4)
    assert (kept is not None) == keeps
    if keeps:
        torch.testing.assert_close(kept.data, tiles.in_chunks(x.data).data, rtol=3e-3, atol=1e-2)


@pytest.mark.hopper
@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(("form", "taps"), [("relu", 9), ("silu", 5)])
def test_to_pixels(form, taps, size):
    shape, (_, height, width) = Shape(32, 3, taps), size
    source, weight = source_for(form, shape, *size), 80 * weight_for(shape, "cuda")
    bias = torch.tensor([100.0, 127.5, 140.3], device="cuda")
    ready = tiled(shape, weight, torch.float16, weight.device)
    pixels = conv.to_pixels(source, ready, bias, height - 1, width - 3)

    planes = plainly(tiles.written_out(source), shape, weight) + bias[:, None, None]
    error = (pixels.float() - to_pixels(planes[:, :, :-1, :-3])).abs()
    assert error.max() <= 1
    assert error.mean() < 0.1


@pytest.mark.hopper
def test_a_flat_map_has_its_value_for_a_mean_and_no_spread():
    shape, pixels = Shape(3, 32, 9), torch.full((1, 99, 131, 3), 255, dtype=torch.uint8).cuda()
    ready = tiled(shape, 9 * weight_for(shape), torch.float16, pixels.device)
    y, partials, _ = conv.to_map(Photo(pixels, ready.weight.new_zeros(1, 1, 4), 0.0), ready)
    _, mean, squares = norm.merge(partials, 32).unbind(2)
    torch.testing.assert_close(mean, y.data[:, :, 0, 0].float(), rtol=1e-3, atol=0)
    assert (squares / (99 * 131)).sqrt().max() <= 1e-3 * mean.abs().max()
