"""Faults that style networks are known for, on both backends."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from styleforge import paths, stylize
from styleforge.bench.steadiness import measure_steadiness
from styleforge.media.pixels import to_batch
from styleforge.media.reading import read_image
from styleforge.styles.store import bundled_styles, find_style

STYLES = [style.name for style in bundled_styles()]


@pytest.fixture
def grey(backend, network):
    def paint(image, style, **options):
        options |= {"network": network, "backend": backend.name, "device": backend.device}
        painted = stylize(image, style, **options)
        return np.array(painted.convert("L"), float)

    return paint


@pytest.mark.parametrize("options", [{}, {"stroke": 1.5}])
@pytest.mark.parametrize("size", [(160, 85), (163, 86), (161, 87)])
@pytest.mark.slow
def test_no_shift_against_the_photo(grey, size, options):
    photo = ImageOps.fit(read_image(paths.PHOTOS / "astronaut.jpg"), size)
    before = np.array(photo.convert("L"), float)
    after = sum(grey(photo, style, **options) for style in STYLES[::3])

    def match(shift):
        moved = np.roll(before, shift, (0, 1))
        return sum((np.diff(moved, axis=a) * np.diff(after, axis=a)).sum() for a in (0, 1))

    assert max(((y, x) for y in range(-3, 4) for x in range(-3, 4)), key=match) == (0, 0)


@pytest.mark.parametrize("network", ["classic"])  # without grain, a ramp stays a ramp
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.slow
def test_a_smooth_sky_has_no_checkerboard_and_no_frame(grey, style):
    ramp = np.linspace([70, 120, 210], [190, 210, 240], 192).astype(np.uint8)
    sky = grey(Image.fromarray(ramp[:, None].repeat(256, 1)), style)
    phases = sky.reshape(48, 4, 64, 4).mean((0, 2))
    assert phases.std() < 0.1 * sky.std()
    rim, inside = sky[:, [0, 1, -2, -1]], sky[:, 16:-16]
    assert abs(rim.mean() - inside.mean()) < 0.5 * inside.std()


@pytest.mark.parametrize("network", ["steady"])
@pytest.mark.parametrize("style", STYLES)
def test_steady_paints_a_ramp_alike_from_edge_to_edge(grey, style):
    ramp = np.linspace([70, 120, 210], [190, 210, 240], 96).astype(np.uint8)
    sky = grey(Image.fromarray(ramp[:, None].repeat(64, 1)), style)
    assert sky.std(1).mean() < 0.1 * sky.std()


@pytest.mark.slow
def test_steady_keeps_its_paint_still_where_classic_does_not(fused):
    photo = to_batch(read_image(paths.PHOTOS / "astronaut.jpg", 256)).to(fused.device)
    classic, steady = (
        measure_steadiness([find_style("starry-night")], network, [photo])
        for network in ("classic", "steady")
    )
    assert steady["shift_db"] >= 34 > 25 > classic["shift_db"]
    assert steady["pan_levels"] < classic["pan_levels"] / 2
    assert steady["still_levels"] < classic["still_levels"]
