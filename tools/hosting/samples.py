"""Photos and clips of any size, cut from the examples."""

import random
from pathlib import Path

import av
from PIL import Image

from styleforge import paths
from styleforge.media.finding import find_images
from styleforge.media.reading import Size, read_image

RATE = 30
_PHOTOS = [read_image(file) for file in find_images(paths.PHOTOS)]


def picture(size: Size, rng: random.Random) -> Image.Image:
    """Returns a random crop of a random example, so that no two pictures are alike."""
    photo = rng.choice(_PHOTOS)
    left, top = (rng.uniform(0, side / 3) for side in photo.size)
    return photo.resize(size, box=(left, top, left + photo.width * 0.6, top + photo.height * 0.6))


def write_pan(file: Path, size: Size, frames: int, rng: random.Random, rate: int = RATE) -> Path:
    wide = picture((size[0] + frames, size[1]), rng)
    with av.open(file, "w") as clip:
        stream = clip.add_stream("libx264", rate, {"preset": "ultrafast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width, stream.codec_context.height = size
        for x in range(frames):
            frame = av.VideoFrame.from_image(wide.crop((x, 0, x + size[0], size[1])))
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode(None))
    return file
