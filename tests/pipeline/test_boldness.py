"""Each painting function passes the boldness on. At 1 the test style is its bold end."""

import numpy as np
import pytest

from styleforge import compare, sheet, stylize, stylize_files, stylize_video
from styleforge.media.reading import read_image
from tests.clips import read_clip, write_clip
from tests.styles.dial import BOLD, DEFAULT, with_dial


@pytest.fixture
def dial():
    return with_dial("dial")


def test_a_photo(dial, photo_file):
    assert stylize(photo_file, dial) == stylize(photo_file, dial, boldness=DEFAULT)
    assert stylize(photo_file, dial, boldness=1) == stylize(photo_file, BOLD)


def test_every_contender(dial, photo_file):
    ours = compare(photo_file, dial, boldness=1, layer_swap=True)
    assert ours.images == compare(photo_file, BOLD, layer_swap=True).images


def test_a_sheet(dial, photo_file):
    ours, bold = sheet(photo_file, dial, boldness=1), sheet(photo_file, BOLD)
    assert ours.crop((0, 0, 76, 51)) == bold.crop((0, 0, 76, 51))  # The captions differ.


def test_files(dial, photo_file, tmp_path):
    (outcome,) = stylize_files(photo_file, tmp_path / "out", dial, boldness=1)
    assert read_image(outcome.target) == stylize(photo_file, BOLD)


def test_both_passes_of_a_video(dial, photo, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", [photo(64, 48)] * 2)
    stylize_video(clip, tmp_path / "ours.mp4", dial, boldness=1, stroke=2, sharp=True)
    stylize_video(clip, tmp_path / "bold.mp4", BOLD, stroke=2, sharp=True)
    ours, bold = (read_clip(tmp_path / f"{name}.mp4").pictures for name in ("ours", "bold"))
    assert np.array_equal(ours, bold)
