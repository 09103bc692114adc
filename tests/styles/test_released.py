"""Files that users hold go on painting the same. Never write the files in released/ again."""

from pathlib import Path

import pytest

from styleforge import paths, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.styles import store
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.style import Style, Weights, write_style

RELEASED = Path(__file__).with_name("released")


def agreement(name="version-1", **options):
    painted = stylize(RELEASED / "photo.png", RELEASED / f"{name}.safetensors", **options)
    return psnr(to_batch(painted), to_batch(read_image(RELEASED / f"{name}.png")))


@pytest.mark.parametrize("name", ["version-1", "version-1-steady"])
def test_version_1_paints_as_it_did(backend, name):
    assert agreement(name, backend=backend.name, device=backend.device) >= 45


@pytest.fixture
def retrained(tmp_path, monkeypatch):
    """Simulates a release that has new convolutions for every bundled style, and keeps the old."""
    shared, norms = store.find_style("kiss").weights()
    newer = Convolutions.of("classic", {name: -t for name, t in shared.tensors.items()})
    for convolutions in (shared, newer):
        convolutions.save(tmp_path)
    for name in (style.name for style in store.bundled_styles()):
        style = Style(name, "", "", {"classic": Weights(newer, norms)})
        write_style(style, store.style_file(tmp_path, name))
    monkeypatch.setattr(paths, "MODELS", tmp_path)
    store._bundled.cache_clear()
    yield newer
    store._bundled.cache_clear()


def test_also_after_the_bundled_styles_are_retrained(retrained):
    assert store.find_style("kiss").weights().convolutions == retrained
    assert agreement() >= 45
