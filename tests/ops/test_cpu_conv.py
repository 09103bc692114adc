"""The CPU's convolutions against F.conv2d, in each form that a network gives them."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.stock import to_pixels
from styleforge.ops import moments
from styleforge.ops.conv_shapes import Shape
from styleforge.ops.cpu import conv
from styleforge.ops.layout import BORDERED, Layout, Map, pack, unpack
from styleforge.ops.sources import Pending, Photo, as_grain
from styleforge.runtime.cpu import CPU
from tests.tiles import plainly, written_out

pytestmark = pytest.mark.cxx

sizes = st.tuples(st.integers(1, 3), st.integers(5, 45), st.integers(5, 70))


def source_for(form, shape, samples, height, width):
    if form == "photo":
        pixels = torch.randint(256, (samples, height, width, 3), dtype=torch.uint8)
        return Photo(pixels, as_grain(8 * torch.randn(3, 24, 24)), 128.0)
    x, skip = torch.randn(2, samples, shape.inputs, height + 2, width + 2)
    if form == "bordered":
        return Map(x.contiguous(memory_format=torch.channels_last), height, width, BORDERED)
    x = pack(x[:, :, 2:, 2:] + 9 * torch.randn(shape.inputs, 1, 1), Layout(1, samples % 2))
    found = moments.stock_gather(unpack(x), shape.inputs // (1 if form == "relu" else 4))
    arguments = x, found, *torch.randn(2, shape.inputs), 1e-5
    if form == "skip":
        return Pending(*arguments, "identity", pack(skip[:, :, 2:, 2:], Layout()))
    return Pending(*arguments, form, None)


def prepared(shape, gain=1):
    weight = torch.randn(shape.outputs, shape.inputs, shape.size, shape.size)
    weight *= gain / weight[0].numel() ** 0.5
    return weight, conv.prepare(shape, weight, torch.float32, CPU)


@pytest.mark.parametrize(
    ("form", "shape", "keeps"),
    [
        ("photo", Shape(3, 32, 9), False),
        ("photo", Shape(3, 32, 5), False),
        ("relu", Shape(32, 64, 3, stride=2), False),
        ("relu", Shape(128, 128, 3), True),
        ("skip", Shape(128, 64, 3), True),
        ("skip", Shape(128, 64, 3, up=2), False),
        ("silu", Shape(64, 16, 3, up=2), False),
        ("bordered", Shape(32, 32, 3), False),
    ],
    ids=str,
)
@settings(max_examples=10)
@given(sizes)
def test_to_a_map(form, shape, keeps, size):
    source, (weight, ready) = source_for(form, shape, *size), prepared(shape)
    y, partials, kept = conv.to_map(source, ready, keeps)

    x = written_out(source)
    expected = plainly(x, shape, weight)
    torch.testing.assert_close(y.data.double(), expected, rtol=0, atol=2e-4 * expected.std().item())
    own = moments.stock_gather(y.data, shape.outputs)
    found = moments.stock_merge(partials, shape.outputs)
    torch.testing.assert_close(found, own, rtol=1e-4, atol=1e-4)
    assert (kept is not None) == keeps
    if keeps:
        torch.testing.assert_close(kept.data, x.data)


@pytest.mark.parametrize(("form", "taps"), [("relu", 9), ("silu", 5)])
@settings(max_examples=10)
@given(sizes)
def test_to_pixels(form, taps, size):
    shape, (_, height, width) = Shape(32, 3, taps), size
    source, (weight, ready) = source_for(form, shape, *size), prepared(shape, 80)
    bias = torch.tensor([100.0, 127.4, 140.3])
    pixels = conv.to_pixels(source, ready, bias, height - 1, width - 3)

    planes = plainly(written_out(source), shape, weight) + bias[:, None, None]
    error = (pixels.float() - to_pixels(planes[:, :, :-1, :-3])).abs()
    assert error.max() <= 1
    assert error.sum() <= 1 + 0.005 * error.numel()


@pytest.mark.parametrize("shape", [Shape(32, 32, 3), Shape(32, 32, 3, 2), Shape(32, 32, 3, 1, 2)])
def test_a_flat_map_stays_exactly_flat(shape):
    x = pack(torch.randn(1, 32, 1, 1).expand(-1, -1, 37, 50), Layout())
    y = conv.to_map(
        Pending(x, torch.ones(1, 32, 3), *torch.ones(2, 32), 0, "relu", None), prepared(shape)[1]
    )
    assert (y.y.data == y.y.data[:, :, :1, :1]).all()
    assert not y.partials[..., 2].any()
