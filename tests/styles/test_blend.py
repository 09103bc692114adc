import dataclasses

import numpy as np
import pytest
import torch

from styleforge import Style, StyleForgeError, Stylizer, compare, stylize
from styleforge.styles.store import find_blend, find_style, parse_blend


@pytest.fixture
def paint(backend, batch):
    return lambda style: Stylizer(style, backend=backend.name, device=backend.device)(batch(64, 48))


def test_styles_on_the_same_convolutions_mix_their_norms():
    ((mixed, share),) = find_blend({"kiss": 3, "scream": 1}).parts()
    kiss, scream = (find_style(name).weights().norms for name in ("kiss", "scream"))
    expected = {name: 0.75 * kiss[name].float() + 0.25 * scream[name].float() for name in kiss}
    torch.testing.assert_close(mixed.norms, expected)
    assert share == 1


def test_only_the_ratio_of_the_weights_counts(paint):
    assert torch.equal(paint({"kiss": 6, "scream": 2}), paint({"kiss": 0.75, "scream": 0.25}))
    assert torch.equal(paint({"kiss": 5, "scream": 0}), paint("kiss"))
    assert not torch.equal(paint({"kiss": 5, "scream": 1}), paint("kiss"))


def test_styles_on_other_convolutions_mix_their_pictures(paint, checkpoint):
    expected = 0.5 * paint({"kiss": 1, "violin": 1}) + 0.5 * paint(checkpoint)
    assert (paint({"kiss": 1, checkpoint: 2, "violin": 1}) - expected).abs().max() <= 0.5


def test_compare_takes_a_blend(photo, checkpoint):
    blend = {"kiss": 1, checkpoint: 2}
    result = compare(photo(200, 150), blend, strength=0.5, layer_swap=True)
    assert np.array_equal(
        result.images[result.backend], stylize(photo(200, 150), blend, strength=0.5)
    )


@pytest.mark.parametrize(
    "text",
    [
        "kiss:3,scream",
        "kiss=.75, scream=0.25",
        "kiss,kiss:2,scream:1",
        "kiss :3, scream : 1",
        "kiss:75%,scream:25 %",
        "kiss: 75%, scream",
    ],
)
def test_a_blend_as_text(text):
    assert find_blend(text).name == "kiss:0.75,scream:0.25"


@pytest.mark.parametrize("text", ["kiss:70%", "kiss :2", " kiss "])
def test_one_style_as_text(text):
    assert find_blend(text).name == "kiss"


def test_a_path_with_a_comma_is_no_blend(tmp_path):
    dataclasses.replace(find_style("violin"), name="mine").save(tmp_path / "kiss,scream:2")
    assert parse_blend(str(tmp_path / "kiss,scream:2")).name == "mine"


@pytest.mark.parametrize(
    ("blend", "message"),
    [
        ({}, "needs a style with a weight"),
        ({"kiss": 0}, "needs a style with a weight"),
        ({"kiss": -1, "scream": 2}, "weight of kiss must be"),
        ({"kiss": float("nan")}, "weight of kiss must be"),
        ({"kiss": "1"}, "weight of kiss must be"),
        ({"kis": 1}, "did you mean kiss"),
        ("kiss:70%,scream:0.3", "as percentages, or none"),
        ("kiss:100%,scream", "leave nothing for scream"),
    ],
)
def test_a_wrong_blend_is_explained(blend, message):
    with pytest.raises(StyleForgeError, match=message):
        find_blend(blend)


def test_a_blend_takes_a_network_that_all_of_its_styles_have():
    for_video = Style("mine", "", "", {"steady": find_style("scream").weights("steady")})
    ((weights, _),) = find_blend({"kiss": 1, for_video: 1}).parts()
    assert weights.convolutions.network == "steady"
    assert find_blend("kiss,scream").parts()[0][0].convolutions.network == "classic"
