"""Decodes a visitor's photo once for each size, and publishes its preview once."""

from dataclasses import replace
from typing import NamedTuple

import torch

from styleforge.media.picture import Picture
from styleforge.media.reading import Admit, read_picture
from styleforge.timing.stopwatch import wall_clock
from styleforge.web.memo import Memo
from styleforge.web.publishing import check_kept, publish_preview, renew


class Photo(NamedTuple):
    picture: Picture
    ms: float
    """The time that decoding took."""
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
    """Returns the photo on `device`."""
    file, key = check_kept(upload), ("photo", upload, device, max_side)
    if (photo := memo.get(key)) is None:
        picture, ms = wall_clock(lambda: read_picture(file, device, max_side, admit, True))
        photo = Photo(picture.to(device), ms)
        memo.put(key, photo._replace(is_repeat=True), photo.picture.pixels.nbytes)
    elif admit:
        admit(photo.picture.size)
    info = {k: value for k, value in photo.picture.info.items() if keep_metadata or k != "exif"}
    return photo._replace(picture=replace(photo.picture, info=info))


def photo_preview(memo: Memo, upload: str, photo: Picture) -> str:
    """Returns the same file each time, so that the browser does not fetch it again."""
    key = "preview", upload, photo.size
    if not ((file := memo.get(key)) and renew(file)):
        memo.put(key, file := publish_preview(replace(photo, info={}), "photo"))
    return file
