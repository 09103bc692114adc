import numpy as np
import pytest
from PIL import Image

from styleforge import StyleForgeError
from styleforge.media.reading import read_image
from styleforge.media.writing import write_image


@pytest.mark.parametrize("name", ["a.png", "a.WEBP", "new folder/a.tif"])
def test_lossless_formats_are_lossless(photo, tmp_path, name):
    write_image(photo(33, 21), tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), photo(33, 21))


def test_jpeg_lays_transparency_on_white(tmp_path):
    write_image(Image.new("RGBA", (8, 8), (200, 0, 0, 0)), tmp_path / "a.jpg")
    assert read_image(tmp_path / "a.jpg").getpixel((0, 0)) == (255, 255, 255)


def test_a_picture_too_wide_for_its_format_is_explained(tmp_path):
    with pytest.raises(StyleForgeError, match="cannot hold 20000×1"):
        write_image(Image.new("RGB", (20000, 1)), tmp_path / "a.webp")
