"""Regenerates the page's and the manual's painted pictures. `make pictures` runs this."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from styleforge import paths, stylize
from styleforge.media.picture import CPU, Picture
from styleforge.media.reading import read_image
from styleforge.pipeline.frames import FramePipeline
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.pipeline.thumbnail import paint_thumbnail
from styleforge.styles.store import bundled_styles
from styleforge.web.forms import EXAMPLES, Look, example
from styleforge.web.hosting.runner import Runner
from styleforge.web.service import Visit

ASSETS = Path(__file__).parents[1] / "assets"
OPENING_FORMAT: dict[str, Any] = {"format": "webp", "quality": 90, "method": 6}
PANEL = (400, 400)
SHOT, FRAMES, FRAME_MS = (416, 272), 24, 80
STRIP = [
    ("bridge", "starry-night"),
    ("astronaut", "stained-glass"),
    ("bee", "delaunay"),
    ("cat", "gold"),
    ("dandelion", "cafe-terrace"),
]
FROM_PICTURES = [
    ("bridge", "examples/plum-park.webp"),
    ("cat", "photos/citrus.jpg"),
    ("astronaut", "paintings/delaunay.webp"),
    ("dandelion", "examples/montmartre.webp"),
    ("bee", "paintings/mondrian.webp"),
]
INSET = 120


def paint(photo: str, style: str | Path, max_side: int, size: tuple[int, int]) -> Image.Image:
    painted = stylize(paths.PHOTOS / f"{photo}.jpg", style, backend="torch", max_side=max_side)
    return ImageOps.fit(painted, size, Image.Resampling.LANCZOS, centering=(0.35, 0.5))


def with_inset(photo: str, picture: str) -> Image.Image:
    """Paints a photo in a picture's style, and shows that picture in a corner."""
    panel = paint(photo, ASSETS / picture, 768, PANEL)
    inset = ImageOps.expand(ImageOps.fit(read_image(ASSETS / picture), (INSET, INSET)), 3, "white")
    panel.paste(inset, (PANEL[0] - inset.width - 8, PANEL[1] - inset.height - 8))
    return panel


def side_by_side(panels: Iterable[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(each) for each in panels]))


def paint_opening() -> Image.Image:
    """Paints the first example with the settings that the page starts with."""
    look = Look(blend=[(bundled_styles()[0].name, 1)], backend="torch")
    pipeline = look.pipeline(Visit(Runner(CPU)))
    return pipeline(pipeline.read(example(EXAMPLES[0]))).image()


def pan(network: str) -> list[Image.Image]:
    """Paints a slow pan there and back, with a little sensor noise, as the frames of a video."""
    scene, noise = read_image(paths.PHOTOS / "bridge.jpg", 640), np.random.default_rng(0)
    options = PaintOptions(network=network, backend="torch")
    pipeline, frames = FramePipeline(ImagePipeline("starry-night", options)), []
    for index in range(FRAMES):
        left = 8 - 8 * math.cos(2 * math.pi * index / FRAMES)
        view = scene.resize(
            SHOT, Image.Resampling.LANCZOS, (left, 0, left + 1.5 * SHOT[0], 1.5 * SHOT[1])
        )
        noisy = (np.asarray(view) + noise.normal(0, 1, (*SHOT[::-1], 3))).round().clip(0, 255)
        photo = Picture.of(Image.fromarray(noisy.astype(np.uint8)))
        frame = pipeline.next_frame(photo, index * FRAME_MS / 1000).image()
        ImageDraw.Draw(frame).text((10, 6), network, font_size=20, stroke_width=2, stroke_fill=0)
        frames.append(frame)
    return frames


if __name__ == "__main__":
    for each in bundled_styles():
        paint_thumbnail(each).save(paths.thumbnail(each.name), quality=82)
    paint_opening().save(paths.OPENING, **OPENING_FORMAT)
    side_by_side(paint(*each, 768, PANEL) for each in STRIP).save(ASSETS / "strip.jpg", quality=88)
    any_picture = side_by_side(with_inset(*each) for each in FROM_PICTURES)
    any_picture.save(ASSETS / "any-picture.jpg", quality=88)
    first, *rest = map(side_by_side, zip(pan("classic"), pan("steady"), strict=True))
    first.save(
        ASSETS / "pan.webp",
        save_all=True,
        append_images=rest,
        duration=FRAME_MS,
        loop=0,
        quality=60,
    )
