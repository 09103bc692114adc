"""In strips a picture comes out as it does in one piece."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from styleforge import Stylizer, networks
from styleforge.engine import registry, strips
from styleforge.engine.cuda import engine as gpu_engine
from styleforge.engine.frames import FrameStylizer
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.plan import Plan
from styleforge.engine.reference.steps import ReferenceSteps
from styleforge.engine.strips import StripBudget, cut, paint_in_strips
from styleforge.media.pixels import psnr
from styleforge.runtime.cpu import CPU
from styleforge.styles.store import find_style
from tests.engine.gemm import emulation


@given(st.integers(1, 3000), st.integers(-50, 900), st.integers(4, 200))
def test_strips_cover_the_picture_once_and_read_far_enough(height, rows, reach):
    strips = cut(height, rows, reach)
    assert [row for s in strips for row in range(s.top, s.bottom)] == list(range(height))
    for start, top, bottom, end in strips:
        assert 0 <= start <= max(top - reach, 0)
        assert min(bottom + reach, height) <= end <= height
        assert start % 4 == top % 4 == 0
        assert end - start <= max(rows, 3 * (reach + 3))


def plan_of(network, as_hopper=False):
    weights = find_style("kiss").weights(network)
    plan = Plan(
        weights.build(),
        ReferenceSteps(),
        torch.float32,
        CPU,
        emulation.pack_conv if as_hopper else None,
    )
    return plan, plan.pack_style(weights.norms)


@pytest.mark.parametrize(("as_hopper", "kept_bytes"), [(False, 0), (False, 5e6), (True, 1e9)])
@pytest.mark.slow
def test_strips_are_the_plan(network, batch, as_hopper, kept_bytes):
    plan, style = plan_of(network, as_hopper)
    pixels = batch(30, 3 * plan.reach + 22)
    painted = paint_in_strips(plan, StripBudget(0, kept_bytes), pixels, style)
    assert psnr(painted, plan(pixels, style)) > 70


def test_each_picture_of_a_batch_has_its_own_moments(batch):
    plan, style = plan_of("classic")
    pixels = torch.cat([batch(21, 125), 255 - batch(21, 125) // 2])
    assert psnr(paint_in_strips(plan, StripBudget(0, 1e9), pixels, style), plan(pixels, style)) > 70


def test_with_room_to_keep_its_maps_no_strip_is_convolved_twice(batch, monkeypatch):
    plan, style = plan_of("classic")
    calls, convolve = [], plan.convolve
    monkeypatch.setattr(plan, "convolve", lambda work: calls.append(1) or convolve(work))
    paint_in_strips(plan, StripBudget(0, 1e9), batch(16, 170), style)
    assert len(calls) == 3 * len(plan.stages)


def test_a_frame_updates_the_running_moments_once(batch):
    plan, style = plan_of("classic")
    both = [RunningMoments.zeros(networks.network_class("classic"), CPU) for _ in range(2)]
    for weight, frame in ((1.0, batch(21, 130)), (0.3, 255 - batch(21, 130))):
        for running in both:
            running.frame_weight.fill_(weight)
        painted = paint_in_strips(plan, StripBudget(0, 2e5), frame, style, both[0])
        assert psnr(painted, plan(frame, style, both[1])) > 70


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [Stylizer, FrameStylizer])
@pytest.mark.parametrize("room", [2e7, 1.9e8])
def test_the_fused_backend_takes_to_strips(network, path, batch, monkeypatch, kind, room):
    stylizer, pixels = kind("kiss", network=network, backend="fused"), batch(601, 2003).cuda()
    calls = []
    with monkeypatch.context() as patch:
        patch.setattr(gpu_engine, "gpu_room", lambda device, needed: room)
        patch.setattr(strips, "paint_in_strips", lambda *a: calls.append(1) or paint_in_strips(*a))
        painted = stylizer(pixels)
    assert calls
    assert psnr(painted, stylizer(pixels)) >= 50
    registry.shared_engine.cache_clear()


@pytest.mark.gpu
def test_pytorchs_cap_on_memory_is_kept(network, path, batch):
    stylizer, pixels = Stylizer("kiss", network=network, backend="fused"), batch(3000, 4000).cuda()
    whole = stylizer(pixels).cpu()
    torch.cuda.empty_cache()
    cap = torch.cuda.memory_reserved() + 2**29
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    try:
        painted = stylizer(pixels).cpu()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert psnr(painted, whole) >= 50
