"""Paints previews of a style while it is being learned."""

import math
import time

from PIL import Image

from styleforge import paths
from styleforge.media.picture import Picture
from styleforge.media.reading import ImageLike, read_image
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.training.fitter import Progress, StyleFitter

SIDE = 512
SHARE = 0.1
"""Previews take at most this share of the time."""


class Previewer:
    """Paints `photo`, or else an example, as often as `SHARE` allows, and at the last step."""

    def __init__(self, photo: ImageLike | None, fitter: StyleFitter) -> None:
        source = paths.PHOTOS / "bridge.jpg" if photo is None else photo
        self._photo = Picture.of(read_image(source, SIDE))
        self._options = PaintOptions(backend=fitter.requested_backend, device=fitter.device)
        self._due = -math.inf

    def __call__(self, progress: Progress) -> Image.Image | None:
        start = time.monotonic()
        if start < self._due and progress.step < progress.steps:
            return None
        picture = ImagePipeline(progress.style, self._options)(self._photo).image()
        self._due = start + (time.monotonic() - start) / SHARE
        return picture
