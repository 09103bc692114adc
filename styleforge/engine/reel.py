"""An easel for one frame after another, of a clip or from a camera."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from styleforge.engine.easel import Easel
from styleforge.engine.frames import FrameStylizer
from styleforge.engine.transfers import download, stage, upload
from styleforge.media.video.cuts import Cuts, glance

NETWORK = "steady"


class Prepared(NamedTuple):
    photo: Image.Image
    staged: Tensor
    glance: np.ndarray


def network_for_video(easel: Easel) -> str | None:
    """The one that was asked for, or else steady if every style has it."""
    return easel.network or (NETWORK if NETWORK in easel.blend.networks else None)


def shimmer_warning(easel: Easel) -> str | None:
    """If steady was expected, and cannot be had."""
    if network_for_video(easel):
        return None
    names = [style.name for style, _ in easel.blend.shares if NETWORK not in style.networks]
    return f"{', '.join(names)} will shimmer; a style that is learned on {NETWORK} does not."


class Reel:
    def __init__(self, easel: Easel) -> None:
        self.easel, self._cuts = easel, Cuts()
        self.stylizer = FrameStylizer(
            easel.blend, network=network_for_video(easel), backend=easel.asked_for,
            device=easel.device,
        )  # fmt: skip

    def prepare(self, photo: Image.Image) -> Prepared:
        """Any thread may do this."""
        small = self.easel.controls.prepare(photo)
        return Prepared(photo, stage(small, self.easel.device), glance(small))

    def paint(self, frame: Prepared, seconds: float) -> Callable[[], Image.Image]:
        """The next frame, `seconds` after the last. Any thread may call the result."""
        if self.easel.controls.strength == 0:
            return frame.photo.copy
        self.stylizer.advance(seconds, self._cuts.is_cut(frame.glance, seconds))
        painted = download(self.stylizer(upload(frame.staged, self.easel.device)))
        return lambda: self.easel.controls.finish(painted(), frame.photo)
