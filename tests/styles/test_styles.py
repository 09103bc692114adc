import itertools
import shutil

import pytest
import torch

from styleforge import StyleForgeError, Stylizer, list_styles, paths
from styleforge.media.pixels import psnr
from styleforge.styles import archive
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.store import find_style, named_style, style_file
from styleforge.styles.style import Style, Weights, write_style

KISS = style_file(paths.MODELS, "kiss")


@pytest.fixture
def own(tmp_path):
    """A style file on convolutions that are not bundled, and those convolutions' file."""
    shared, norms = find_style("kiss").weights()
    other = Convolutions.of("classic", {**shared.tensors, "grain": -shared.tensors["grain"]})
    other.save(tmp_path)
    (convolutions,) = tmp_path.iterdir()
    write_style(Style("own", "", "", {"classic": Weights(other, norms)}), tmp_path / "own.st")
    return tmp_path / "own.st", convolutions


def test_every_style_paints_a_picture_of_its_own_from_the_photo(batch):
    pixels = batch(128, 88)
    pictures = [Stylizer(style, device="cpu")(pixels) for style in list_styles()]
    assert len(pictures) == 32
    assert all(psnr(a, b) < 25 for a, b in itertools.combinations(pictures, 2))
    for picture in pictures:
        light = torch.cat([picture, pixels]).float().mean(3)
        assert torch.nn.functional.avg_pool2d(light, 4).flatten(1).corrcoef()[0, 1] > 0.5


def test_bundled_files_are_small_and_in_the_model_card():
    card = (paths.MODELS / "README.md").read_text("utf-8")
    assert all(f"`{style.name}`" in card for style in list_styles())
    for file in paths.MODELS.rglob("*.safetensors"):
        assert file.stat().st_size < (8e6 if file.name.startswith("encoder-") else 5e6)


def test_a_style_file_works_from_anywhere(tmp_path):
    moved = shutil.copy(KISS, tmp_path / "é <b>.bin")
    assert find_style(str(moved)).title == "The Kiss"
    torch.testing.assert_close(
        find_style(moved).weights().norms, find_style("kiss").weights().norms
    )


def test_own_convolutions_are_found_beside_the_style(own):
    assert find_style(own[0]).weights().convolutions != find_style("kiss").weights().convolutions


def test_missing_convolutions_are_named(own):
    style, convolutions = own
    convolutions.unlink()
    with pytest.raises(StyleForgeError, match=f"put {convolutions.name} beside it"):
        find_style(style)


def test_changed_convolutions_are_refused(own):
    style, convolutions = own
    convolutions.write_bytes(convolutions.read_bytes()[:-2] + b"\0\0")
    with pytest.raises(StyleForgeError, match="do not match its hash"):
        find_style(style)


@pytest.mark.parametrize(
    ("header", "tensors", "message"),
    [
        ({"version": 3}, {}, "newer release"),
        ({"kind": "checkpoint"}, {}, "not a StyleForge style file"),
        ({"title": 3}, {}, "header is incomplete"),
        ({"convolutions": {"classic": "../../x"}}, {}, "names no convolutions"),
        ({"convolutions": {"future": "0" * 64}}, {}, "no network that this release has"),
        ({}, {"classic/in1.bias": torch.zeros(31)}, "do not fit"),
        ({}, {"classic/in1.bias": torch.full((32,), torch.nan)}, "do not fit"),
    ],
)
def test_a_wrong_style_file_is_refused(tmp_path, header, tensors, message):
    good_header, good_tensors = archive.read_archive(KISS, "style")
    archive.write_archive(tmp_path / "x", "style", good_header | header, good_tensors | tensors)
    with pytest.raises(StyleForgeError, match=message):
        find_style(tmp_path / "x")


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ("Stary night", "did you mean starry-night"),
        ("x" * 5000, "choose from starry-night"),
        (paths.STYLE_LIST, "not a StyleForge style file"),
        ("run/absent.safetensors", "Cannot read absent.safetensors: no such file"),
        (None, "A style is a name"),
    ],
    ids=range(5),
)
def test_what_is_no_style_is_refused(style, message):
    with pytest.raises(StyleForgeError, match=message):
        find_style(style)


def test_a_name_is_never_taken_for_a_path():
    for name in (str(KISS), "../styles/kiss"):
        with pytest.raises(StyleForgeError, match="There is no style"):
            named_style(name)
