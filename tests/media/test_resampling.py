"""The tensors' filters give Pillow's pixels."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

from styleforge.media import resampling
from styleforge.media.picture import Picture
from styleforge.media.pixels import on_white


@pytest.fixture(autouse=True)
def _several_bands(monkeypatch):
    for name in ("CPU_BAND", "GPU_BAND"):
        monkeypatch.setattr(resampling, name, 9000)


def assert_same(found, expected):
    error = abs(found.cpu().numpy().astype(int) - np.atleast_3d(expected))
    assert error.max() <= 2
    assert error.mean() < 0.1


@pytest.mark.parametrize("size", [(1, 1), (60, 45), (121, 31), (50, 83), (307, 211)])
@pytest.mark.parametrize("name", ["LANCZOS", "BILINEAR", "BOX"])
def test_resizing(device, photo, size, name):
    image = photo(121, 83)
    found = resampling.resize(Picture.of(image).to(device).rgb, size, getattr(resampling, name))
    assert found.is_contiguous()
    assert_same(found, image.resize(size, Image.Resampling[name]))


@pytest.mark.parametrize("sigma", [0, 0.3, 2.7, 400])
def test_blurring(device, photo, sigma):
    mask = photo(121, 83).convert("L").point(lambda level: 255 * (level > 120))
    found = resampling.blur(torch.tensor(np.array(mask), device=device)[..., None], sigma)
    assert_same(found, mask.filter(ImageFilter.GaussianBlur(sigma)))


@pytest.mark.parametrize("how", Image.Transpose)
def test_turning(photo, how):
    image = photo(7, 5)
    assert np.array_equal(resampling.turn(Picture.of(image).rgb, how), image.transpose(how))


def test_every_level_under_every_alpha(device):
    level, alpha = np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2)
    image = Image.fromarray(np.dstack([level, level, level, alpha]))
    assert np.array_equal(Picture.of(image).to(device).on_white().image(), on_white(image))
