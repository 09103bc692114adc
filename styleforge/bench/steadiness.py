"""Measures each network's flicker and shift consistency. docs/performance.md gives the method."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from styleforge.engine.frames import FrameStylizer
from styleforge.engine.reference.stock import to_pixels
from styleforge.engine.stylizer import Painter, Stylizer
from styleforge.media.pixels import psnr
from styleforge.styles.style import Style

SHIFTS = (1, 2, 3)
MARGIN = 96
"""The measures ignore a border this wide, in which the two pictures have different content."""
FRAMES, FRAME_SECONDS = 12, 1 / 30
NOISE = 2.0
"""The noise's standard deviation, in levels of 255."""
PAN = 0.4
"""The pan's speed, in pixels a frame."""


def measure_steadiness(
    styles: Sequence[Style], network: str, photos: Sequence[Tensor]
) -> dict[str, Any]:
    """Returns means over the photos and then over the styles. It runs on the photos' device."""
    device = photos[0].device
    shifts, still, pan = {}, [], []
    for style in styles:
        stylizer = Stylizer(style, network=network, device=device)
        shifts[style.name] = statistics.mean(shift_consistency(stylizer, each) for each in photos)
        paint_shot = _shot_painter(FrameStylizer(style, network=network, device=device))
        still += [flicker_when_still(paint_shot, each) for each in photos]
        pan += [flicker_in_a_pan(paint_shot, each) for each in photos]
    return {
        "shift_db": round(statistics.mean(shifts.values()), 1),
        "shift_db_by_style": {name: round(each, 1) for name, each in shifts.items()},
        "still_levels": round(statistics.mean(still), 2),
        "pan_levels": round(statistics.mean(pan), 2),
    }


def measure_unpainted(photos: Sequence[Tensor]) -> dict[str, Any]:
    """Returns the flicker that the clips have before they are painted."""
    return {
        "still_levels": round(statistics.mean(flicker_when_still(iter, p) for p in photos), 2),
        "pan_levels": round(statistics.mean(flicker_in_a_pan(iter, p) for p in photos), 2),
    }


ShotPainter = Callable[[Iterable[Tensor]], Iterable[Tensor]]
"""A function that paints the frames of one shot."""


def shift_consistency(paint: Painter, photo: Tensor) -> float:
    """Returns the PSNR between "shift, then paint" and "paint, then shift"."""
    height, width = (side - max(SHIFTS) for side in photo.shape[1:3])
    first = paint(photo[:, :height, :width])
    return statistics.mean(
        psnr(
            _inside(paint(photo[:, by : by + height, by : by + width])),
            _inside(first.roll((-by, -by), (1, 2))),
        )
        for by in SHIFTS
    )


def flicker_when_still(paint_shot: ShotPainter, photo: Tensor) -> float:
    """Returns the RMS change from frame to frame, when only the sensor's noise changes."""
    random = torch.Generator(photo.device).manual_seed(0)
    noises = torch.randn((FRAMES, *photo.shape), generator=random, device=photo.device)
    frames = paint_shot((photo + NOISE * noise).round().clamp(0, 255).byte() for noise in noises)
    return _change(itertools.pairwise(frames))


def flicker_in_a_pan(paint_shot: ShotPainter, photo: Tensor) -> float:
    """Returns the RMS change in a slow pan, after each frame is aligned with the next."""
    frames = paint_shot(_shifted(photo, PAN * index) for index in range(FRAMES))
    return _change((_shifted(a, PAN), b) for a, b in itertools.pairwise(frames))


def _shot_painter(stylizer: FrameStylizer) -> ShotPainter:
    def paint_shot(frames: Iterable[Tensor]) -> Iterable[Tensor]:
        for index, frame in enumerate(frames):
            stylizer.advance(FRAME_SECONDS, is_cut=index == 0)
            yield stylizer(frame)

    return paint_shot


def _shifted(pixels: Tensor, by: float) -> Tensor:
    """Shifts a picture to the left by a phase ramp on its spectrum, which blurs nothing."""
    planes = pixels.permute(0, 3, 1, 2).float()
    mirrored = torch.cat([planes, planes.flip(3)], 3)  # Unmirrored, the wrap-around would ring.
    turns = torch.fft.rfftfreq(mirrored.shape[3], device=pixels.device) * by
    moved = torch.fft.irfft(torch.fft.rfft(mirrored) * torch.exp(2j * math.pi * turns))
    return to_pixels(moved[..., : planes.shape[3]])


def _change(pairs: Iterable[tuple[Tensor, Tensor]]) -> float:
    errors = [_inside(a.float() - b).square().mean() for a, b in pairs]
    return torch.stack(errors).mean().sqrt().item()


def _inside(pixels: Tensor) -> Tensor:
    return pixels[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
