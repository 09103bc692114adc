import pytest

from styleforge import paths
from styleforge.media.finding import find_images
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.pipeline.thumbnail import paint_thumbnail
from styleforge.styles.store import bundled_styles
from tools.paintings import SIDE


@pytest.mark.parametrize("style", bundled_styles()[::5], ids=lambda style: style.name)
def test_thumbnails_are_painted_by_the_shipped_weights(style):
    fresh = paint_thumbnail(style)
    shipped = read_image(paths.thumbnail(style.name))
    assert psnr(to_batch(fresh), to_batch(shipped)) > 25, "Run `make pictures`."


def test_every_style_has_a_small_copy_of_its_painting():
    copies = {paths.painting(style.name) for style in bundled_styles()}
    assert set(paths.PAINTINGS.glob("*.webp")) == copies, "Run `python -m tools.paintings`."
    for copy in copies:
        assert max(read_image(copy).size) <= SIDE
        assert copy.stat().st_size < 100_000


def test_every_example_photo_has_its_credit():
    credits = (paths.PHOTOS / "CREDITS.md").read_text("utf-8")
    assert [file.name for file in find_images(paths.PHOTOS) if file.name not in credits] == []
