import numpy as np
import pytest
import torch
from PIL import Image

from styleforge.pipeline import style_image
from styleforge.pipeline.style_image import SIDE, read_style_image


@pytest.fixture(autouse=True)
def _unadjusted(monkeypatch):
    for name in ("CONTRAST", "SATURATION"):
        monkeypatch.setattr(style_image, name, 1)


def prepared(pixels):
    return (255 * read_style_image(pixels, torch.device("cpu"))[0]).permute(1, 2, 0).round().numpy()


def test_a_square_picture_is_only_scaled(photo):
    assert np.array_equal(prepared(photo(SIDE, SIDE)), photo(SIDE, SIDE))


@pytest.mark.parametrize("size", [(300, 200), (201, 400), (100, 400), (1000, 470), (160, 90)])
def test_every_quarter_of_the_picture_counts_about_alike(size):
    corners = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [0, 0, 0]]], np.uint8)
    found = prepared(Image.fromarray(corners).resize(size, Image.Resampling.NEAREST))
    assert found.shape == (SIDE, SIDE, 3)
    assert found.mean((0, 1)) / 255 == pytest.approx([0.25] * 3, abs=0.04)


def test_strokes_keep_their_shape_in_a_long_picture():
    y, x = np.mgrid[:200, :700]
    checks = prepared((255 * ((x // 10 + y // 10) % 2)).astype(np.uint8))[..., 0] > 127
    across, down = (np.diff(checks, axis=axis).mean() for axis in (1, 0))
    assert across == pytest.approx(down, rel=0.1)


@pytest.mark.parametrize(("ink", "ground"), [((200, 0, 0), 255), ((255, 255, 255), 0)])
def test_a_logo_is_cropped_and_set_off_from_its_ground(ink, ground):
    logo = np.full((800, 800, 4), (0, 255, 0, 0), np.uint8)
    logo[200:400, 200:400] = logo[400:600, 400:600] = (*ink, 255)
    shares = [(prepared(logo) == colour).all(2).mean() for colour in (ink, ground)]
    assert shares == pytest.approx([0.5, 0.5], abs=0.03)
