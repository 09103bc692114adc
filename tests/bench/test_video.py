import pytest
import torch
from torch.nn import functional as F

from styleforge.bench import report, steadiness, video
from styleforge.engine.reference.stock import to_pixels


def blurred(pixels, stride):
    small = F.avg_pool2d(pixels.permute(0, 3, 1, 2).float(), 5, stride, 2)
    return to_pixels(F.interpolate(small, scale_factor=stride))


def test_the_measures_tell_paint_that_moves_from_paint_that_sticks(batch):
    photo = batch(243, 243)
    moves, sticks = (lambda x, stride=stride: blurred(x, stride) for stride in (1, 4))
    assert steadiness.shift_consistency(moves, photo) == float("inf")
    assert steadiness.shift_consistency(sticks, photo) < 35
    assert steadiness.flicker_in_a_pan(lambda frames: map(moves, frames), photo) < 0.6
    assert steadiness.flicker_in_a_pan(lambda frames: map(sticks, frames), photo) > 2
    assert 2.7 < steadiness.flicker_when_still(iter, photo) < 2.9  # √2 × the noise


@pytest.mark.slow
def test_frames_and_a_clip_are_timed_and_reported():
    cpu, size = torch.device("cpu"), (32, 32)
    results = {
        "styles": 0,
        "steadiness": {},
        "width": 32,
        "height": 32,
        "cores": 1,
        "frame_ms": video.time_frames(size, cpu),
        "clips": [video.time_clip(size, 5, cpu)],
    }
    facts = {"device": "", "torch": "", "date": "", "sizes": [], "why_not_fused": None}
    text = report.markdown({**facts, "video": results})
    assert "| 5 frames |" in text
    assert "| PyTorch fp32 |" in text
