"""Automatic strokes and the fine pass."""

from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from styleforge import compare, stylize
from styleforge.engine.frames import FrameStylizer
from styleforge.engine.stylizer import Stylizer
from styleforge.media.picture import Picture
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.pipeline import spool
from styleforge.pipeline.adjustments import Adjustments
from styleforge.pipeline.controls import Controls
from styleforge.pipeline.frames import FramePipeline
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.pipeline.jobs import Job
from styleforge.pipeline.passes import paint_passes

LANCZOS = Image.Resampling.LANCZOS
SHARP = {"stroke": 2, "sharp": True}


def likeness(first, second):
    return psnr(to_batch(first), to_batch(second))


@pytest.mark.parametrize(
    ("size", "controls", "passes"),
    [
        ((800, 600), {"stroke": "auto", "sharp": True}, [(800, 600)]),
        ((4096, 3072), {"stroke": "auto"}, [(1024, 768)]),
        ((1500, 3000), {"stroke": "auto", "sharp": True}, [(512, 1024), (1500, 3000)]),
        ((4096, 3072), {"sharp": True}, [(4096, 3072)]),
        ((800, 600), {"stroke": 0.5, "sharp": True}, [(1600, 1200)]),
        ((800, 600), {"stroke": 1.0001, "sharp": True}, [(800, 600)]),
        ((3, 1), {"stroke": 1000, "sharp": True}, [(1, 1), (3, 1)]),
    ],
)
def test_the_sizes_of_the_passes(size, controls, passes):
    assert list(Adjustments(Controls(**controls)).passes(size)) == passes


@pytest.mark.parametrize("side", [1024, 2048, 4096])
def test_relative_strokes_paint_the_same_first_pass_at_any_larger_size(side):
    adjustments = Adjustments(Controls(**SHARP), relative_strokes=True)
    assert adjustments.passes((side, side // 2)) == ((512, 256), (side, side // 2))


def test_an_automatic_stroke_is_the_number_that_it_stands_for(photo):
    wide = photo(1536, 30)
    assert stylize(wide, "kiss", stroke="auto") == stylize(wide, "kiss", stroke=1.5)


def test_sharp_adds_the_detail_that_the_small_painting_cannot_hold(backend, photo):
    options = {"style": "kiss", "backend": backend.name, "device": backend.device}
    enlarged = stylize(photo(120, 80), stroke=2, **options)
    repainted = stylize(enlarged, **options)
    blurred = repainted.resize((60, 40), LANCZOS).resize((120, 80), LANCZOS)
    expected = (np.array(enlarged, int) + np.array(repainted) - np.array(blurred)).clip(0, 255)
    sharp = stylize(photo(120, 80), **SHARP, **options)
    assert np.abs(np.array(sharp) - expected).max() <= 2
    reduced = (each.resize((60, 40), LANCZOS) for each in (sharp, enlarged))
    assert likeness(*reduced) > likeness(sharp, enlarged) + 5


def test_the_added_detail_fades_away_towards_a_stroke_of_one(photo):
    def added(stroke):
        soft, sharp = (stylize(photo(160, 120), "kiss", stroke=stroke, sharp=s) for s in (0, 1))
        return np.abs(np.array(sharp, int) - soft).mean()

    assert added(1) == 0 < added(1.02) < added(1.5) < added(3)
    assert added(1.02) < added(3) / 2


@pytest.mark.cxx
def test_every_contender_runs_and_is_timed_on_both_passes(photo, device, monkeypatch):
    calls, call = Counter(), Stylizer.__call__

    def counted(stylizer, pixels):
        calls[stylizer.backend, pixels.shape[2]] += 1
        return call(stylizer, pixels)

    with monkeypatch.context() as patch:
        patch.setattr(Stylizer, "__call__", counted)
        compared = compare(photo(120, 80), "kiss", device=device, **SHARP)
    assert set(calls) == {(name, width) for name in ("fused", "torch") for width in (60, 120)}
    assert len(set(calls.values())) == 1
    assert compared.psnr > 35
    for name in ("fused", "torch"):
        alone = stylize(photo(120, 80), "kiss", backend=name, device=device, **SHARP)
        assert likeness(compared.images[name], alone) > 45


def test_each_pass_of_a_video_has_its_own_running_moments(backend, photo):
    options = {"network": "steady", "backend": backend.name, "device": backend.device}
    stills = ImagePipeline("kiss", PaintOptions(controls=Controls(**SHARP), **options))
    pipeline, apart = FramePipeline(stills), [FrameStylizer("kiss", **options) for _ in range(2)]
    shots = photo(80, 48), photo(80, 48).point(lambda level: 255 - level)
    frames = [shot.crop((x, 0, x + 64, 48)) for shot in shots for x in range(3)]
    for index, frame in enumerate(frames):
        picture = Picture.of(frame).to(pipeline.device)
        for stylizer in apart:
            stylizer.advance(0.25, is_cut=index % 3 == 0)
        pixels, passes = stills.adjustments.before_network(picture)
        expected = paint_passes(*apart, passes, pixels)[0]
        assert torch.equal(pipeline.next_frame(picture, index / 4).pixels, expected)


def test_a_spool_holds_outputs_that_are_larger_than_their_inputs(photo, tmp_path):
    jobs, counted = [], []
    for index, size in enumerate([(40, 30), (1, 1), (22, 50)]):
        photo(*size).save(source := tmp_path / f"{index}.png")
        jobs.append(Job(source, tmp_path / f"painted-{index}.png"))

    def in_worker(function, pictures, pipeline):
        counted.append(pictures.pixels)
        function(pictures, pipeline)

    options = PaintOptions(controls=Controls(**SHARP), device="cpu", is_borrowed=True)
    list(spool.paint_files(jobs, ImagePipeline("kiss", options), in_worker))
    assert counted == [20 * 15 + 40 * 30 + 1 + 11 * 25 + 22 * 50]
    for job in jobs:
        assert read_image(job.target) == stylize(job.source, "kiss", device="cpu", **SHARP)
