"""A style's picture in the gallery."""

from PIL import Image, ImageOps

from styleforge import paths
from styleforge.engine.easel import Easel
from styleforge.media.controls import Controls
from styleforge.styles.style import Style

SIZE = (224, 168)
PAINTED_SIDE = 400
"""Small, so that the strokes are still large enough to see."""


def paint_thumbnail(style: Style) -> Image.Image:
    """On the CPU, where it disturbs no GPU's stopwatch."""
    easel = Easel(style, Controls(), None, "torch", "cpu", PAINTED_SIDE)
    painted = easel.paint(easel.read(paths.PHOTOS / "bee.jpg"))
    return ImageOps.fit(painted, SIZE, Image.Resampling.LANCZOS, centering=(0.35, 0.5))
