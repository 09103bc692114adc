"""The CPU's convolutions against F.conv2d, in each form that a network gives them."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.cpu.conv import pack_conv
from styleforge.engine.ir.conv import ConvShape
from styleforge.engine.ir.layout import BORDERED, FeatureMap, Layout, pack, unpack
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, pack_grain
from styleforge.engine.reference import moments
from styleforge.engine.reference.stock import to_pixels
from styleforge.ops._norm.moments import merge_moments
from styleforge.runtime.cpu import CPU
from tests.engine.convs import conv2d, materialised, zero_totals

pytestmark = pytest.mark.cxx

sizes = st.tuples(st.integers(1, 3), st.integers(5, 45), st.integers(5, 70))


def source_for(form, shape, samples, height, width):
    if form == "photo":
        pixels = torch.randint(256, (samples, height, width, 3), dtype=torch.uint8)
        return PixelInput(pixels, pack_grain(8 * torch.randn(3, 24, 24)), 128.0)
    x, skip = torch.randn(2, samples, shape.inputs, height + 2, width + 2)
    if form == "bordered":
        return FeatureMap(x.contiguous(memory_format=torch.channels_last), height, width, BORDERED)
    x = pack(x[:, :, 2:, 2:] + 9 * torch.randn(shape.inputs, 1, 1), Layout(1, samples % 2))
    found = moments.reduce(unpack(x), shape.inputs // (1 if form == "relu" else 4))
    arguments = x, found, *torch.randn(2, shape.inputs), 1e-5
    if form == "skip":
        return DeferredNorm(*arguments, "identity", pack(skip[:, :, 2:, 2:], Layout()))
    return DeferredNorm(*arguments, form, None)


def prepared(shape, gain=1):
    weight = torch.randn(shape.outputs, shape.inputs, shape.size, shape.size)
    weight *= gain / weight[0].numel() ** 0.5
    return weight, pack_conv(shape, weight, CPU)


@pytest.mark.parametrize(
    ("form", "shape", "saves"),
    [
        ("photo", ConvShape(3, 32, 9), False),
        ("photo", ConvShape(3, 32, 5), False),
        ("relu", ConvShape(32, 64, 3, stride=2), False),
        ("relu", ConvShape(128, 128, 3), True),
        ("skip", ConvShape(128, 64, 3), True),
        ("skip", ConvShape(128, 64, 3, up=2), False),
        ("silu", ConvShape(64, 16, 3, up=2), False),
        ("bordered", ConvShape(32, 32, 3), False),
    ],
    ids=str,
)
@settings(max_examples=10)
@given(sizes)
def test_to_a_map(form, shape, saves, size):
    source, (weight, conv) = source_for(form, shape, *size), prepared(shape)
    y, partials, saved = conv.to_map(source, zero_totals(size[0], shape.outputs), save_input=saves)

    x = materialised(source)
    expected = conv2d(x, shape, weight)
    torch.testing.assert_close(y.data.double(), expected, rtol=0, atol=2e-4 * expected.std().item())
    own = moments.reduce(y.data, shape.outputs)
    found = merge_moments(partials, shape.outputs)
    torch.testing.assert_close(found, own, rtol=1e-4, atol=1e-4)
    assert (saved is not None) == saves
    if saves:
        torch.testing.assert_close(saved.data, x.data)


@pytest.mark.parametrize(("form", "taps"), [("relu", 9), ("silu", 5)])
@settings(max_examples=10)
@given(sizes)
def test_to_pixels(form, taps, size):
    shape, (_, height, width) = ConvShape(32, 3, taps), size
    source, (weight, conv) = source_for(form, shape, *size), prepared(shape, 80)
    bias = torch.tensor([100.0, 127.4, 140.3])
    pixels = conv.to_pixels(source, bias, height - 1, width - 3)

    planes = conv2d(materialised(source), shape, weight) + bias[:, None, None]
    error = (pixels.float() - to_pixels(planes[:, :, :-1, :-3])).abs()
    assert error.max() <= 1
    assert error.sum() <= 1 + 0.005 * error.numel()


@pytest.mark.parametrize(
    "shape", [ConvShape(32, 32, 3), ConvShape(32, 32, 3, 2), ConvShape(32, 32, 3, 1, 2)]
)
def test_a_flat_map_stays_exactly_flat(shape):
    x = pack(torch.randn(1, 32, 1, 1).expand(-1, -1, 37, 50), Layout())
    source = DeferredNorm(x, torch.ones(1, 32, 3), *torch.ones(2, 32), 0, "relu")
    y = prepared(shape)[1].to_map(source, zero_totals(1, 32))
    assert (y.y.data == y.y.data[:, :, :1, :1]).all()
    assert not y.partials[..., 2].any()
