"""Paints a style's picture for the gallery."""

from PIL import Image, ImageOps

from styleforge import paths
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.styles.style import Style

SIZE = (224, 168)
PAINTED_SIDE = 400
"""The photo is painted small, so that the strokes are still large enough to see."""


def paint_thumbnail(style: Style) -> Image.Image:
    """It runs on the CPU, where it does not disturb a timing on the GPU."""
    options = PaintOptions(backend="torch", device="cpu", max_side=PAINTED_SIDE)
    pipeline = ImagePipeline(style, options)
    painted = pipeline(pipeline.read(paths.PHOTOS / "bee.jpg")).image()
    return ImageOps.fit(painted, SIZE, Image.Resampling.LANCZOS, centering=(0.35, 0.5))
