import numpy as np
import pytest
from PIL import Image

from styleforge.training.style_image import as_painting


def test_a_picture_with_texture_stays_as_it_is(photo):
    assert as_painting(photo(200, 150), 96) == photo(200, 150)


@pytest.mark.parametrize(("ink", "ground"), [((200, 0, 0), 255), ((255, 255, 255), 0)])
def test_a_logo_is_cropped_set_off_from_its_ground_and_repeated(ink, ground):
    logo = np.full((800, 800, 4), (0, 255, 0, 0), np.uint8)
    logo[200:400, 200:400] = logo[400:600, 400:600] = (*ink, 255)
    wallpaper = np.array(as_painting(Image.fromarray(logo), 480))
    is_ink, is_ground = ((wallpaper == colour).all(2) for colour in (ink, ground))
    assert is_ink.mean() == pytest.approx(0.5, abs=0.1)
    assert is_ground.mean() == pytest.approx(0.5, abs=0.1)
    assert np.diff(is_ink[0]).sum() > 3
