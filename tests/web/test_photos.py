"""The page's photo at each output size: the library's pixels, from as few decodings as can be."""

import numpy as np
import pytest
import torch
from PIL import Image

from styleforge.media import nvjpeg, reading
from styleforge.media.picture import CPU
from styleforge.web import memo
from styleforge.web.hosting.choice import choose_runner
from styleforge.web.photos import read_photo

SIDES = [256, None, 700, 64, 450, 200]
"""Pillow reduces a JPEG of 900 px by 2 for 256 and 200, by 8 for 64, and not for the others."""


@pytest.fixture
def decodings(monkeypatch):
    """Lists the calls of every decoder."""
    calls = []

    def count(module, name):
        decode = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(name) or decode(*given))

    for decoder in ((reading, "as_shown"), (reading, "_decode_jpeg")):
        count(*decoder)
    return calls


@pytest.fixture
def save(photo, tmp_path):
    def saved(name):
        exif = Image.Exif()
        exif.update({0x0112: 6, 0x013B: "An artist"})
        image = photo(900, 601)
        if "alpha" in name:
            image = Image.fromarray(np.dstack([image, image.convert("L")]))
        image.save(tmp_path / name, exif=exif, dpi=(300, 150))
        return str(tmp_path / name)

    return saved


def check_every_size(file, device, decodings):
    """Returns the decodings that the page made."""
    kept = memo.Memo(memo.Cache(device, 600), "a visitor")
    found = [read_photo(kept, file, device, side, True) for side in SIDES]
    made = list(decodings)
    assert sum(not each.is_repeat for each in found) == len(made)
    for side, (picture, *_) in zip(SIDES, found, strict=True):
        expected = reading.read_picture(file, device, side, None, True).to(device)
        assert torch.equal(picture.pixels, expected.pixels)
        assert (picture.has_alpha, picture.info) == (expected.has_alpha, expected.info)
    return made


@pytest.mark.parametrize("name", ["a.png", "alpha.png", "a.webp", "a.tif"])
def test_a_photo_is_decoded_once_for_all_sizes(save, decodings, name):
    assert len(check_every_size(save(name), CPU, decodings)) == 1


def test_pillow_decodes_a_jpeg_once_for_each_reduction(save, decodings):
    assert len(check_every_size(save("a.jpg"), CPU, decodings)) == 3


def test_a_server_leaves_decoding_to_pillow(monkeypatch):
    monkeypatch.setattr(nvjpeg, "_is_installed", lambda: True)
    monkeypatch.setattr(nvjpeg, "architecture", lambda device: 90)
    monkeypatch.setattr(nvjpeg, "unavailable_reason", lambda device: None)
    photo = torch.device("cuda", 0), (1920, 1080)
    assert nvjpeg.decodes(*photo)
    choose_runner("cpu", is_public=False)
    assert nvjpeg.encodes(*photo) and not nvjpeg.decodes(*photo)


def test_a_decoding_that_is_too_large_for_the_cache_is_not_kept(save, decodings, monkeypatch):
    monkeypatch.setattr(memo, "MAX_BYTES", 4 * 900 * 601 - 1)
    assert len(check_every_size(save("a.png"), CPU, decodings)) == len(SIDES)
