"""The requests of the load test. Each sends a unique input, and can check the answer."""

import io
import random
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from PIL import Image

import styleforge
from styleforge.media.pixels import psnr
from styleforge.styles.store import bundled_styles
from tools.hosting import samples
from tools.hosting.visitor import Refused, Visitor

Pixels = Image.Image | np.ndarray
Check = Callable[[], bool]
"""Checks an answer. Checks run after the load is over, since they paint the expected result."""

MIN_DECIBELS = 50
"""The least PSNR against the library's result. Another photo or style scores under 20."""
MIN_CLIP_DECIBELS = 28
"""The threshold is lower for clips, since x264 does not always encode the same frames alike."""


class LoadRequest:
    def __init__(self, seed: int, max_side: int, folder: Path) -> None:
        self._rng, self._max_side = random.Random(seed), max_side
        self._folder = folder / str(seed)
        self._folder.mkdir()
        self._style = self._rng.choice(bundled_styles()).name
        (self.kind,) = self._rng.choices(list(SHARES), list(SHARES.values()))

    def run(self, visitor: Visitor) -> Check:
        return getattr(self, self.kind)(visitor)

    def photo(self, visitor: Visitor, mask: Path | None = None, **options: Any) -> Check:
        file = self._picture("photo.jpg")
        options |= {"network": self._rng.choice(["classic", "steady"]), "max_side": None}
        painted, _ = visitor.call(
            "stylize",
            image=visitor.upload(file),
            style=self._style,
            mask=mask and visitor.upload(mask),
            **options,
        )
        got = self._keep(visitor, painted["url"])
        return lambda: _agree(
            Image.open(got), styleforge.stylize(file, self._style, mask=mask, **options)
        )

    def adjusted(self, visitor: Visitor) -> Check:
        self._style += f":2,{self._rng.choice(bundled_styles()).name}"
        strength, stroke = self._rng.uniform(0.5, 1), self._rng.uniform(1, 3)
        return self.photo(visitor, self._picture("mask.png"), strength=strength, stroke=stroke)

    def comparison(self, visitor: Visitor) -> Check:
        file = self._picture("photo.png")
        *pair, _ = visitor.call("compare", image=visitor.upload(file), style=self._style)
        got = [self._keep(visitor, each["url"]) for each in pair]
        return lambda: all(
            _agree(
                Image.open(each), styleforge.stylize(file, self._style, backend=b, max_side=1024)
            )
            for each, b in zip(got, ("torch", "fused"), strict=True)
        )

    def batch(self, visitor: Visitor) -> Check:
        files = [self._picture(f"{number}.png") for number in range(3)]
        made = visitor.job(
            "many", photos=[*map(visitor.upload, files)], style=self._style, size=512
        )
        got = self._keep(visitor, made["downloads"]["zip"])
        return lambda: all(
            _agree(
                Image.open(io.BytesIO(zipfile.Path(got, file.name).read_bytes())),
                styleforge.stylize(file, self._style, max_side=512),
            )
            for file in files
        )

    def clip(self, visitor: Visitor) -> Check:
        width, height = (2 * max(side // 6, 8) for side in self._size())
        frames = self._rng.randint(5, 30)
        file = samples.write_pan(self._folder / "a.mp4", (width, height), frames, self._rng)
        made = visitor.job("video", clip=visitor.upload(file), style=self._style)
        got, wanted = self._keep(visitor, made["downloads"]["mp4"]), self._folder / "wanted.mp4"

        def check() -> bool:
            styleforge.stylize_video(file, wanted, self._style, max_side=1024)
            return _agree(_frames(got), _frames(wanted), MIN_CLIP_DECIBELS)

        return check

    def bad(self, visitor: Visitor) -> Check:
        name = f"bad-{self._folder.name}"
        file, options = self._picture(f"{name}.png"), dict[str, Any](style=self._style)
        match self._rng.randrange(7):
            case 0:
                file.write_bytes(file.read_bytes()[:200])
                words = f"{name}.png: it is cut short"
            case 1:
                file.write_bytes(self._rng.randbytes(5000))
                words = f"{name}.png: it is not a picture"
            case 2:
                Image.new("1", (10_000, 10_000)).save(file)
                words = f"{name}.png: it has more than 64 megapixels"
            case 3:
                Image.new("L", (6000, 20)).save(file)
                options["max_side"], words = None, f"{name}.png would be painted at 6000 px"
            case 4:
                options["style"], words = str(file), f"There is no style '{file}'"
            case 5:
                file.write_bytes(b"")
                words = f"{name}.png: it is empty"
            case _:
                file = samples.write_pan(file.with_suffix(".mp4"), (32, 32), 40, self._rng, 1)
                words = f"{name}.mp4 is longer than"
        try:
            if file.suffix == ".mp4":
                visitor.job("video", clip=visitor.upload(file))
            else:
                visitor.call("stylize", image=visitor.upload(file), **options)
        except Refused as refusal:
            told = str(refusal)
            return lambda: words in told
        return lambda: False

    def _size(self) -> tuple[int, int]:
        width, height = (self._rng.randint(32, self._max_side) for _ in range(2))
        return width, height

    def _picture(self, name: str) -> Path:
        samples.picture(self._size(), self._rng).save(self._folder / name, compress_level=1)
        return self._folder / name

    def _keep(self, visitor: Visitor, url: str) -> Path:
        kept = self._folder / f"got-{Path(url).name}"
        kept.write_bytes(visitor.download(url))
        return kept


SHARES = {"photo": 55, "adjusted": 12, "comparison": 6, "batch": 3, "clip": 4, "bad": 20}


def _frames(clip: Path) -> np.ndarray:
    with av.open(clip) as opened:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in opened.decode(video=0)])


def _agree(got: Pixels, wanted: Pixels, decibels: float = MIN_DECIBELS) -> bool:
    a, b = (torch.from_numpy(np.array(each)) for each in (got, wanted))
    return a.shape == b.shape and psnr(a, b) >= decibels
