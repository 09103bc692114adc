"""A look at a style while it is being learned."""

import math
import time

from PIL import Image

from styleforge import paths
from styleforge.engine.easel import Easel
from styleforge.media.controls import Controls
from styleforge.media.reading import ImageLike, read_image
from styleforge.training.lesson import Lesson, Progress

SIDE = 512
SHARE = 0.1
"""Of the time, at most, goes into previews."""


class Previewer:
    """Paints `photo`, or else an example, whenever it can afford to, and at the last step."""

    def __init__(self, photo: ImageLike | None, lesson: Lesson) -> None:
        self._photo = read_image(paths.PHOTOS / "bridge.jpg" if photo is None else photo, SIDE)
        self._lesson = lesson
        self._due = -math.inf

    def __call__(self, progress: Progress) -> Image.Image | None:
        start = time.monotonic()
        if start < self._due and progress.step < progress.steps:
            return None
        easel = Easel(progress.style, Controls(), None, self._lesson.asked_for, self._lesson.device)
        picture = easel.paint(self._photo)
        self._due = start + (time.monotonic() - start) / SHARE
        return picture
