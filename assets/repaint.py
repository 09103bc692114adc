"""Paint the gallery's thumbnails and the README's strip again. `make pictures` runs this."""

from pathlib import Path

from PIL import Image, ImageOps

from styleforge import paths, stylize
from styleforge.engine.thumbnail import paint_thumbnail
from styleforge.styles.store import bundled_styles

PANEL = (400, 400)
STRIP = [
    ("bridge", "starry-night"),
    ("astronaut", "stained-glass"),
    ("bee", "delaunay"),
    ("cat", "engraving"),
    ("dandelion", "great-wave"),
]


def paint(photo: str, style: str, max_side: int, size: tuple[int, int]) -> Image.Image:
    painted = stylize(paths.PHOTOS / f"{photo}.jpg", style, backend="torch", max_side=max_side)
    return ImageOps.fit(painted, size, Image.Resampling.LANCZOS, centering=(0.35, 0.5))


if __name__ == "__main__":
    for each in bundled_styles():
        paint_thumbnail(each).save(paths.thumbnail(each.name), quality=82)
    strip = Image.new("RGB", (len(STRIP) * PANEL[0], PANEL[1]))
    for index, (photo, style) in enumerate(STRIP):
        strip.paste(paint(photo, style, 768, PANEL), (index * PANEL[0], 0))
    strip.save(Path(__file__).with_name("strip.jpg"), quality=88)
