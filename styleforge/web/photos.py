"""Decodes a visitor's photo once, shrinks it once for each size, and publishes its preview once."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from PIL import Image

from styleforge.media.picture import Picture
from styleforge.media.reading import Admit, area, read_picture, shrink
from styleforge.pipeline.adjustments import read_mask
from styleforge.timing.stopwatch import Stopwatch, wall_clock
from styleforge.web.memo import Memo
from styleforge.web.publishing import publish_preview, renew


class Photo(NamedTuple):
    picture: Picture
    ms: float
    """The time that decoding and shrinking took, whenever they were done."""
    is_repeat: bool = False
    """Whether it was decoded for an earlier request."""


def read_photo(
    memo: Memo,
    upload: str,
    device: torch.device,
    max_side: int | None,
    keep_metadata: bool = False,
    admit: Admit | None = None,
) -> Photo:
    """Returns the photo on `device`, with the pixels that the library would read."""
    if (photo := memo.get(key := ("photo", upload, device, max_side))) is None:
        photo = _read(memo, upload, device, max_side, admit)
        memo.put(key, photo._replace(is_repeat=True), photo.picture.pixels.nbytes)
    elif admit:
        admit(photo.picture.size)
    info = {k: value for k, value in photo.picture.info.items() if keep_metadata or k != "exif"}
    return photo._replace(picture=replace(photo.picture, info=info))


def _read(
    memo: Memo, upload: str, device: torch.device, max_side: int | None, admit: Admit | None
) -> Photo:
    watch, earlier_ms = Stopwatch(), []

    def recall(how: Hashable, decode: Callable[[], Any]) -> Any:
        if kept := memo.get(key := ("decoded", upload, how)):
            decoded, ms = kept
            earlier_ms.append(ms)
        else:
            decoded, ms = wall_clock(decode)
            memo.put(key, (decoded, ms), decoded.nbytes)
        return decoded

    picture = read_picture(upload, device, max_side, admit, True, recall=recall)
    watch.lap("read", picture.device)
    return Photo(picture.to(device), watch.stages_ms["read"] + sum(earlier_ms), bool(earlier_ms))


def photo_preview(memo: Memo, upload: str, photo: Picture) -> str:
    """Returns the same file each time, so that the browser does not fetch it again."""
    key = "preview", upload, photo.size
    if not ((file := memo.get(key)) and renew(file)):
        memo.put(key, file := publish_preview(replace(photo, info={}), "photo"))
    return file


def coverage(memo: Memo, upload: str, max_side: int | None) -> Image.Image:
    """Returns a mask as a grey image, shrunk to the side of the server's largest result."""
    if (mask := memo.get(key := ("mask", upload, max_side))) is None:
        memo.put(key, mask := shrink(read_mask(upload), max_side), area(mask.size))
    return mask
