"""The controls, through `stylize`, on both backends."""

import functools

import numpy as np
import pytest
import torch
from PIL import Image

from styleforge import StyleForgeError, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.pipeline.adjustments import read_mask

LEFT = np.arange(120)[None].repeat(80, 0) < 60


@pytest.fixture
def cat(photo):
    return np.array(photo(120, 80))


@pytest.fixture
def paint(backend):
    painted = functools.partial(stylize, style="kiss", backend=backend.name, device=backend.device)
    return lambda image, **options: np.array(painted(image, **options), int)


def test_strength_goes_from_the_photo_to_the_painting(paint, cat):
    assert np.array_equal(paint(cat, strength=0), cat)
    assert np.abs(paint(cat, strength=0.25) - (0.75 * cat + 0.25 * paint(cat))).max() <= 1


def test_twice_the_stroke_on_twice_the_photo_is_the_same_look(paint, photo):
    large = photo(400, 280)
    small = large.resize((200, 140), Image.Resampling.LANCZOS)

    def likeness(stroke):
        halved = Image.fromarray(paint(large, stroke=stroke).astype(np.uint8)).reduce(2)
        return psnr(to_batch(halved), torch.tensor(paint(small)))

    assert likeness(2) > 30 > 22 > likeness(1)


@pytest.mark.parametrize("stroke", [0.5, 1.7, 1000])
@pytest.mark.parametrize("sharp", [False, True])
def test_any_stroke_keeps_the_size(paint, photo, stroke, sharp):
    assert paint(photo(33, 21), stroke=stroke, sharp=sharp).shape == (21, 33, 3)


def test_keep_colors_takes_only_the_light(paint, cat):
    kept = paint(cat, keep_colors=True)
    unclipped = ((kept > 0) & (kept < 255)).all(2)
    assert unclipped.mean() > 0.7
    assert np.array_equal(np.diff(kept)[unclipped], np.diff(cat.astype(int))[unclipped])
    assert np.abs((kept - paint(cat)) @ [0.299, 0.587, 0.114])[unclipped].max() <= 1


def test_a_mask_has_a_soft_edge(paint, cat):
    whole, masked = paint(cat), paint(cat, mask=LEFT, feather=0.05)
    assert np.array_equal(masked[:, :48], whole[:, :48])
    assert np.array_equal(masked[:, 72:], cat[:, 72:])
    share = np.abs(masked - cat).sum((0, 2)) / np.abs(whole - cat).sum((0, 2))
    assert (np.diff(share[55:65]) < 0).all()
    assert share[59:61].mean() == pytest.approx(0.5, abs=0.03)


def test_a_hard_mask_inverted(paint, cat):
    expected = np.where(LEFT[..., None], cat, paint(cat))
    assert np.array_equal(paint(cat, mask=LEFT, invert_mask=True, feather=0), expected)


def test_a_mask_is_stretched_over_the_photo(paint, cat):
    masked = paint(cat, mask=LEFT[::8, ::4])
    assert np.array_equal(masked[:, :50], paint(cat)[:, :50])
    assert np.array_equal(masked[:, 70:], cat[:, 70:])


def test_a_mask_is_its_alpha_or_else_its_brightness():
    grey = LEFT.astype(np.uint8) * 255
    black_brush = np.dstack([0 * grey] * 3 + [grey])
    opaque = np.dstack([grey] * 3 + [0 * grey + 255])
    for source in (LEFT, torch.tensor(LEFT), Image.fromarray(LEFT), grey, black_brush, opaque):
        assert np.array_equal(read_mask(source), grey)


def test_hidden_colours_have_no_effect_under_any_control(paint, cat):
    first = np.dstack([cat, LEFT.astype(np.uint8) * 200])
    second = np.where(LEFT[..., None], first, [9, 99, 199, 0]).astype(np.uint8)
    options = {"strength": 0.5, "stroke": 1.5, "sharp": True, "keep_colors": True, "mask": LEFT.T}
    assert np.array_equal(paint(first, **options), paint(second, **options))
    assert np.array_equal(paint(first, **options)[..., 3], first[..., 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strength": 1.5}, "strength must be a number from 0 to 1"),
        ({"strength": None}, "strength must be"),
        ({"boldness": 1.1}, "boldness must be a number from 0 to 1, not 1.1"),
        ({"strength": "half"}, "strength must be"),
        ({"stroke": 0}, "stroke must be a number of 0.1 or more"),
        ({"stroke": float("inf")}, "stroke must be"),
        ({"stroke": "big"}, "stroke must be a number of 0.1 or more, or 'auto', not 'big'"),
        ({"feather": float("nan")}, "feather must be"),
        ({"mask": "gone.png"}, "Cannot read gone.png"),
        ({"invert_mask": True}, "no mask to invert"),
    ],
)
def test_a_wrong_value_is_explained(cat, options, message):
    with pytest.raises(StyleForgeError, match=message):
        stylize(cat, "kiss", **options)
