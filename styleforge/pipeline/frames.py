"""The pipeline for consecutive frames, of a clip or from a camera."""

import dataclasses
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from torch import Tensor

from styleforge import networks
from styleforge.engine.frames import FrameStylizer
from styleforge.media.picture import Picture
from styleforge.media.transfers import Pending
from styleforge.media.video.clip import Staged
from styleforge.media.video.cuts import CutDetector, start_thumbnail
from styleforge.pipeline.image import ImagePipeline


class FrameTiming(NamedTuple):
    """Places a frame in its shot: its time in seconds, and a thumbnail by which cuts are found."""

    time: Fraction | float
    thumbnail: np.ndarray

    @classmethod
    def start(cls, pixels: Tensor, time: Fraction | float) -> Pending["FrameTiming"]:
        """Takes the network's input."""
        thumbnail = start_thumbnail(pixels[0])
        return lambda: cls(time, thumbnail())


class FramePipeline(ImagePipeline):
    """Paints with running moments. Call `advance` before each `paint`, in the frames' order."""

    stylizer_class = FrameStylizer
    stylizer: FrameStylizer

    def __init__(self, stills: ImagePipeline) -> None:
        """Takes the style and the options of a pipeline for stills."""
        super().__init__(stills.blend, stills.options)
        if network := network_for_video(stills):
            self.options, self.network = dataclasses.replace(self.options, network=network), network
        self._cuts = CutDetector()
        self._last_time: Fraction | float = Fraction(0)
        self._fine: FrameStylizer | None = None
        """The fine pass sees other pictures than the first, so it keeps its own running moments."""

    def next_frame(self, staged: Staged, time: Fraction | float) -> Picture:
        """Queues all the work on a frame, including `advance`."""
        return self.prepare_frame(staged, time)()

    def prepare_frame(self, staged: Staged, time: Fraction | float) -> Callable[[], Picture]:
        """Queues the work before the network, and returns a function that queues the rest.

        That waits for the frame's thumbnail. A GPU stays busy if frames are prepared ahead.
        """
        photo = staged.to(self.media_device)
        if self.controls.strength == 0:
            return lambda: photo
        prepared = self.adjustments.before_network(photo)
        timing = FrameTiming.start(prepared.pixels, time)

        def paint() -> Picture:
            self.advance(timing())
            return self.adjustments.after_network(self.paint(prepared), photo)

        return paint

    def advance(self, timing: FrameTiming) -> None:
        seconds, self._last_time = float(timing.time - self._last_time), timing.time
        is_cut = self._cuts.is_cut(timing.thumbnail, seconds)
        for stylizer in filter(None, (self.stylizer, self._fine)):
            stylizer.advance(seconds, is_cut)

    def _paint_fine(self, pixels: Tensor) -> Tensor:
        if self._fine is None:  # A new stylizer starts a shot without being advanced.
            self._fine = FrameStylizer(
                self.blend, network=self.network, backend=self.backend, device=self.device
            )
        return self._fine(pixels)


def network_for_video(pipeline: ImagePipeline) -> str | None:
    """Names the network that was asked for, or else the one for video if every style has it."""
    preferred = networks.for_video()
    return pipeline.options.network or (preferred if preferred in pipeline.blend.networks else None)


def shimmer_warning(pipeline: ImagePipeline) -> str | None:
    """Returns a warning if the network for video was expected, and a style lacks it."""
    if network_for_video(pipeline):
        return None
    preferred = networks.for_video()
    names = [style.name for style, _ in pipeline.blend.shares if preferred not in style.networks]
    return f"{', '.join(names)} will shimmer; a style that is learned on {preferred} does not."
