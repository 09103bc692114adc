"""The fused steps against the stock ones, in the layouts that the plan uses."""

import pytest
import torch

from styleforge.engine.cuda.steps import CudaSteps
from styleforge.engine.ir.layout import Layout, pack
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, pack_grain
from styleforge.engine.reference.steps import ReferenceSteps
from styleforge.networks.layers import Filter

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.parametrize(("height", "width"), [(8, 8), (9, 14), (67, 41), (402, 515)]),
]

FUSED, STOCK = CudaSteps(), ReferenceSteps()


def poisoned(x, layout):
    """x packed with NaN wherever a kernel must not look."""
    packed = pack(x, layout)
    inside = pack(
        torch.nn.functional.pad(torch.ones_like(x), [layout.pad] * 4), Layout(layout.block)
    )
    packed.data[inside.data == 0] = torch.nan
    return packed


def assert_same_map(ours, theirs, **tolerance):
    """Equal in the map and its border; merely finite in the spare part of the last blocks."""
    ones = ours.data.new_ones(ours.samples, ours.channels, ours.height, ours.width)
    used = pack(ones, ours.layout).data == 1
    assert ours[1:] == theirs[1:]
    assert ours.data.isfinite().all()
    torch.testing.assert_close(ours.data[used].float(), theirs.data[used].float(), **tolerance)


@pytest.mark.parametrize(
    ("source", "target", "channels", "groups", "activation", "adds_skip"),
    [
        (Layout(4), Layout(1, 1), 32, 32, "relu", False),
        (Layout(), Layout(1, 1), 128, 128, "identity", True),
        (Layout(), Layout(1, 1, "replicate"), 128, 128, "identity", True),
        (Layout(2, 1), Layout(1, 1, "replicate"), 64, 64, "relu", False),
        (Layout(2, 1), Layout(4, 4), 32, 32, "relu", False),
        (Layout(), Layout(1, 6), 128, 32, "identity", False),
        (Layout(1, 1), Layout(1, 1), 128, 32, "identity", True),
        (Layout(), Layout(4, 2), 32, 8, "silu", False),
    ],
)
def test_norm(height, width, source, target, channels, groups, activation, adds_skip):
    x, skip = torch.randn(2, 2, channels, height, width, device="cuda").half()
    weight, bias = torch.randn(2, channels, device="cuda")

    def normalise(steps, dtype):
        packed = poisoned(x.to(dtype), source)
        added = poisoned(skip.to(dtype), Layout(1, 1)) if adds_skip else None
        moments = steps.reduce_moments(packed, groups)
        return steps.normalise(
            DeferredNorm(packed, moments, weight, bias, 1e-5, activation, added), target
        )

    ours, theirs = normalise(FUSED, torch.float16), normalise(STOCK, torch.float32)
    assert_same_map(ours, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("source", "channels", "groups", "up", "down"),
    [
        (Layout(4), 32, 32, 1, 2),
        (Layout(), 64, 64, 1, 2),
        (Layout(), 128, 32, 2, 2),
        (Layout(), 32, 8, 2, 1),
    ],
)
def test_filter(height, width, source, channels, groups, up, down):
    x = (3 + torch.randn(2, channels, height + 1, width + 1, device="cuda")).half()
    layer, (weight, bias) = Filter(up, down).cuda(), torch.randn(2, channels, device="cuda")

    def filtered(steps, dtype):
        packed = poisoned(x.to(dtype), source)
        moments = steps.reduce_moments(packed, groups)
        return steps.filter(layer, DeferredNorm(packed, moments, weight, bias, 1e-5, "identity"))

    ours, theirs = filtered(FUSED, torch.float16), filtered(STOCK, torch.float32)
    torch.testing.assert_close(ours.float(), theirs, rtol=6e-3, atol=1e-2)
    assert (ours - theirs).norm() < 1.5e-3 * theirs.norm()


def test_blend(height, width):
    x = torch.randn(2, 32, height, width, device="cuda") + torch.randn(2, 32, 1, 1, device="cuda")
    planes, scopes = STOCK.reduce_moments(pack(x, Layout()), 32), torch.randn(5, 32, device="cuda")
    scopes[4].abs_()
    torch.testing.assert_close(
        FUSED.blend_moments(planes, scopes), STOCK.blend_moments(planes, scopes)
    )


def test_running_moments(height, width):
    ours, theirs = torch.zeros(2, 1, 300, 3, device="cuda")
    for mean, share in enumerate(torch.tensor([1, 0.5, 0.02, 0, 1, 0.3], device="cuda")):
        x = torch.randn(1, 300, height, width, device="cuda") + mean
        frame = STOCK.reduce_moments(pack(x, Layout()), 300)
        FUSED.update_running(frame, RunningMoments(share, ours))
        torch.testing.assert_close(ours, STOCK.update_running(frame, RunningMoments(share, theirs)))


def test_load(height, width):
    pixels = torch.randint(256, (2, height, width, 3), dtype=torch.uint8, device="cuda")
    grain = pack_grain(torch.randint(-20, 20, (3, 24, 24), device="cuda").half())
    arguments = (PixelInput(pixels, grain, 128.0), Layout(4, 4))
    assert_same_map(FUSED.load_pixels(*arguments), STOCK.load_pixels(*arguments), rtol=0, atol=0)


def test_store(height, width):
    x = poisoned((torch.randn(2, 3, height, width, device="cuda") * 150).half(), Layout(4))
    arguments = (x, torch.tensor([100.0, 127.5, 140.3], device="cuda"), height - 1, width - 3)
    assert torch.equal(FUSED.store_pixels(*arguments), STOCK.store_pixels(*arguments))
