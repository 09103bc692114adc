"""A picture as a style, with the bundled encoders."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from styleforge import StyleForgeError, Stylizer, import_style, paths, sheet, style_from, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.pipeline.style_image import read_style_image
from styleforge.pipeline.styles import find_blend, find_style
from styleforge.training.losses.grade import Palette

PAINTING = paths.painting("delaunay")


@pytest.fixture(scope="module")
def portrait():
    return read_image(paths.PHOTOS / "astronaut.jpg", 160)


def planes(image):
    return to_batch(image).permute(0, 3, 1, 2) / 255


def likeness(a, b):
    """Returns the correlation of two pictures' brightness."""
    return np.corrcoef(*(np.ravel(each.convert("L")) for each in (a, b)))[0, 1]


def test_a_picture_is_a_style_in_every_form(photo, tmp_path):
    picture, subject = photo(90, 60), photo(40, 30)
    picture.save(file := tmp_path / "no suffix, and: more", "png")
    expected = stylize(subject, style_from(picture))
    forms = picture, np.array(picture), to_batch(picture)[0], io.BytesIO(file.read_bytes())
    for form in (*forms, file, str(file)):
        assert stylize(subject, form) == expected
    assert torch.equal(Stylizer(file)(to_batch(subject)), to_batch(expected))
    assert sheet(subject, np.array(picture)) == sheet(subject, [picture])


def test_it_is_read_as_a_photo_is(photo, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo(90, 60).save(file := tmp_path / "turned.png", exif=exif)
    upright = photo(90, 60).transpose(Image.Transpose.ROTATE_270)
    ours, theirs = (style_from(each).weights().norms for each in (file, upright))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_it_blends_saves_and_is_kept_like_any_style(photo, photo_file, tmp_path, home, network):
    style = style_from(PAINTING, device="cpu")
    assert (style.name, style.boldness, style.has_dial(network)) == ("delaunay", 0.6, True)
    style.save(file := tmp_path / "a.safetensors")
    assert file.stat().st_size < 40_000
    import_style(PAINTING, name="mine")
    painted = [stylize(photo(40, 30), each, network=network) for each in (style, file, "mine")]
    assert painted[0] == painted[1] == painted[2]
    assert len(find_blend(f"{PAINTING}:2,{photo_file}").parts(network)) == 1
    assert [share for _, share in find_blend({PAINTING: 3, "kiss": 1}).shares] == [0.75, 0.25]


@pytest.mark.parametrize("file", [PAINTING, paths.PHOTOS / "citrus.jpg"])
def test_the_gentle_end_is_a_colour_grade_and_the_bold_one_is_not(portrait, network, file):
    graded = Palette.of(read_style_image(file, torch.device("cpu"))).grade(planes(portrait))
    gentle, bold = (stylize(portrait, file, network=network, boldness=end) for end in (0, 1))
    assert psnr(planes(gentle), graded, 1) > 21 > psnr(planes(bold), graded, 1)
    assert likeness(gentle, portrait) > 0.96 > 0.9 > likeness(bold, portrait)


def logo():
    image = Image.new("RGBA", (300, 150))
    ImageDraw.Draw(image).text((10, 10), "Logo", (20, 120, 40), font_size=100)
    return image


@pytest.mark.parametrize(
    "picture",
    [
        logo(),
        Image.new("RGB", (1, 1), (20, 160, 40)),
        Image.new("RGB", (3, 3000), "green"),
        Image.new("RGBA", (40, 40), (0, 200, 0, 128)),
    ],
)
def test_a_logo_or_a_flat_colour_lends_its_colour_and_keeps_the_subject(portrait, network, picture):
    painted = stylize(portrait, picture, network=network)
    red, green, blue = np.mean(painted, (0, 1))
    assert green > max(red, blue) + 5
    assert np.std(painted.convert("L")) > 25
    assert likeness(painted, portrait) > 0.8


def test_the_kernels_agree_with_stock_at_both_ends(backend, network, photo):
    for file in (PAINTING, paths.painting("engraving"), paths.PHOTOS / "citrus.jpg"):
        style = style_from(file, device=backend.device)
        for end in (0, 1):
            options = {"network": network, "boldness": end}
            stock = stylize(photo(97, 70), style, backend="torch", device="cpu", **options)
            ours = stylize(
                photo(97, 70), style, backend=backend.name, device=backend.device, **options
            )
            assert psnr(to_batch(ours), to_batch(stock)) >= 45


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_style_each_time(network):
    for file in [PAINTING, paths.PHOTOS / "bee.jpg"] * 2:  # The third call replays a CUDA graph.
        ours, theirs = (style_from(file, device=d).weights(network).norms for d in ("cuda", "cpu"))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0.02)


def test_the_callers_modes_and_generator_do_not_matter(photo):
    before, usual = torch.get_rng_state(), style_from(photo(30, 30), device="cpu")
    with torch.inference_mode(), torch.autocast("cpu"):
        other = style_from(photo(30, 30), device="cpu")
    torch.testing.assert_close(other.weights().norms, usual.weights().norms, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), before)


def test_bad_input_is_explained(tmp_path, monkeypatch):
    (broken := tmp_path / "broken.jpg").write_bytes(b"nothing")
    for style, message in (
        (broken, "Cannot read broken.jpg"),
        (3, "a picture or a Style, not int"),
    ):
        with pytest.raises(StyleForgeError, match=message):
            find_style(style)
    with pytest.raises(StyleForgeError, match="wholly transparent"):
        style_from(Image.new("RGBA", (9, 9)))
    with pytest.raises(StyleForgeError, match="1 to 80 printable"):
        style_from(PAINTING, name="")
    monkeypatch.setenv("STYLEFORGE_ENCODER", str(tmp_path))
    with pytest.raises(StyleForgeError, match="There is no encoder in"):
        style_from(PAINTING)
