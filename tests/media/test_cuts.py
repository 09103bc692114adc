import numpy as np
import pytest
import torch
from PIL import ImageOps

from styleforge import paths
from styleforge.media.finding import find_images
from styleforge.media.reading import read_image
from styleforge.media.video.cuts import CutDetector, start_thumbnail

SCENES = [ImageOps.fit(read_image(file), (160, 90)) for file in find_images(paths.PHOTOS)]


def cuts(pictures):
    detector = CutDetector()
    thumbnails = (start_thumbnail(torch.tensor(np.asarray(each, np.uint8)))() for each in pictures)
    found = [detector.is_cut(each, 0.04) for each in thumbnails]
    return np.flatnonzero(found).tolist()


@pytest.mark.parametrize("bars", [0, 200])
def test_each_new_scene_is_a_cut(bars):
    shots = [ImageOps.expand(scene, (bars, 0)) for scene in SCENES for _ in range(3)]
    assert cuts(shots) == list(range(0, len(shots), 3))


@pytest.mark.parametrize("scene", SCENES)
def test_pans_fades_and_what_enters_are_not(scene):
    assert cuts(np.roll(scene, step * step, 1) for step in range(12)) == [0]
    assert cuts(np.multiply(scene, light) for light in np.linspace(1, 0, 30)) == [0]
    entered = scene.copy()
    entered.paste("red", (0, 0, 50, 90))
    assert cuts([scene, scene, entered, scene]) == [0]


def test_a_blank_shot_is_not_remembered_until_something_shows():
    found = cuts(np.multiply(SCENES[0], light) for light in np.linspace(0, 1, 50))
    assert found == list(range(len(found)))
    assert 3 < len(found) < 15
