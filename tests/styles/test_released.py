"""Files that users hold go on painting the same. Never write the files in released/ again."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch

from styleforge import list_styles, paths, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.styles import store
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.style import Style, Weights, write_style

RELEASED = Path(__file__).with_name("released")


def agreement(name="version-1", **options):
    painted = stylize(RELEASED / "photo.png", RELEASED / f"{name}.safetensors", **options)
    return psnr(to_batch(painted), to_batch(read_image(RELEASED / f"{name}.png")))


@pytest.mark.parametrize("network", ["classic", "steady"])
def test_a_style_of_the_first_encoder_paints_as_it_did(backend, network):
    """It needs the convolutions of that encoder, so they must stay when it is retrained."""
    options = {"network": network, "backend": backend.name, "device": backend.device}
    painted = stylize(RELEASED / "photo.png", RELEASED / "encoder-1.safetensors", **options)
    assert (
        psnr(to_batch(painted), to_batch(read_image(RELEASED / f"encoder-1-{network}.png"))) >= 45
    )


@pytest.mark.parametrize("name", ["version-1", "version-1-steady", "version-2"])
def test_each_version_paints_as_it_did(backend, name):
    assert agreement(name, backend=backend.name, device=backend.device) >= 45


def test_the_first_sixteen_styles_are_found_by_name_but_not_listed():
    names = sorted(file.stem for file in paths.MODELS.glob("styles/*-v1.safetensors"))
    digest = hashlib.sha256()
    for style in map(store.named_style, names):
        for shared, norms in map(style.weights, style.networks):
            values = (norms[name].numpy().tobytes() for name in sorted(norms))
            digest.update(shared.digest.encode() + b"".join(values))
    assert digest.hexdigest().startswith("7897a3bcec42d1efed6309bd")
    assert not {style.name for style in list_styles()} & {*names}


CONTROLS = {
    "large-strokes": {"stroke": 1.7},
    "small-strokes": {"stroke": 0.6, "strength": 0.45},
    "all": {"stroke": 1.3, "strength": 0.8, "keep_colors": True, "mask": np.eye(3, dtype=bool)},
    "inverted": {"mask": np.tri(99, dtype=bool), "invert_mask": True, "feather": 0.2},
}


def with_controls(stylize, name, **options):
    photo = np.array(read_image(RELEASED / "photo.png").convert("RGBA"))
    photo[..., 3] = np.linspace(-99, 500, photo.shape[1]).clip(0, 255) if name == "all" else 255
    return stylize(photo, RELEASED / "version-1.safetensors", **CONTROLS[name], **options)


@pytest.mark.parametrize("name", CONTROLS)
def test_the_controls_act_as_they_did(backend, name):
    painted = with_controls(stylize, name, backend=backend.name, device=backend.device)
    released = read_image(RELEASED / f"controls-{name}.png")
    assert psnr(*(torch.tensor(np.array(each)) for each in (painted, released))) >= 45


@pytest.fixture
def retrained(tmp_path, monkeypatch):
    """Simulates a release that has new convolutions for every bundled style, and keeps the old."""
    shared, norms = store.find_style("kiss-v1").weights()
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
