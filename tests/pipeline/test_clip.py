import threading

import numpy as np
import pytest

from styleforge import StyleForgeError, stylize, stylize_video
from styleforge.media.video import pictures, writing
from styleforge.pipeline.clip import IN_FLIGHT
from tests.clips import read_clip, write_clip


@pytest.fixture
def clip(photo, tmp_path):
    """Two shots."""
    first = np.asarray(photo(64, 48))
    return write_clip(tmp_path / "clip.mp4", [first] * 15 + [255 - first] * 15, sounds=["aac"])


@pytest.mark.parametrize(
    "options", [{}, {"network": "classic"}, {"strength": 0.6, "stroke": 1.5, "keep_colors": True}]
)
def test_each_shot_is_painted_as_its_photo_would_be(clip, tmp_path, backend, options):
    options = {"backend": backend.name, "device": backend.device, **options}
    reports = []
    done = stylize_video(clip, tmp_path / "out.mp4", "scream", progress=reports.append, **options)
    network = options.setdefault("network", "steady")
    assert done == reports[-1] == (30, 1.2, 1.2, network, backend.name)
    assert [report.frames for report in reports[:-1]] == list(range(1, 31))
    before, after = read_clip(clip), read_clip(tmp_path / "out.mp4")
    for index in (0, 15):
        expected = stylize(before.pictures[index].astype(np.uint8), "scream", **options)
        assert abs(after.pictures[index] - expected).mean() < 7


def test_a_blank_shot_does_not_flash(tmp_path, backend):
    greys = [np.full((32, 32, 3), 20 + 2 * (index % 3), np.uint8) for index in range(12)]
    source, options = write_clip(tmp_path / "in.mp4", greys), {"device": backend.device}
    stylize_video(source, tmp_path / "out.mp4", "starry-night", backend=backend.name, **options)
    assert read_clip(tmp_path / "out.mp4").pictures.mean((1, 2)).std(0).max() < 3


def test_a_style_without_steady_says_that_it_will_shimmer(clip, tmp_path, checkpoint, caplog):
    done = stylize_video(clip, tmp_path / "out.mp4", {checkpoint: 1, "kiss": 1}, strength=0)
    assert done.network == "classic"
    assert "candy will shimmer" in done.warnings[0] in caplog.text
    with pytest.raises(StyleForgeError, match="candy has no network 'steady'"):
        stylize_video(clip, tmp_path / "out.mp4", checkpoint, network="steady")


def test_only_a_few_frames_are_under_way(clip, tmp_path, monkeypatch):
    read, under_way, written = [], [], []
    picture, write = pictures.Converter.__call__, writing.Writer.write
    monkeypatch.setattr(pictures.Converter, "__call__", lambda *a: read.append(1) or picture(*a))
    monkeypatch.setattr(writing.Writer, "write", lambda *a: written.append(write(*a)))
    stylize_video(
        clip,
        tmp_path / "out.mp4",
        "kiss",
        progress=lambda _: under_way.append(len(read) - len(written)),
    )
    assert 1 < max(under_way) <= 2 * IN_FLIGHT + 1


def test_a_stop_leaves_the_old_result_and_no_thread(clip, tmp_path):
    def interrupt(report):
        if report.frames == 9:
            raise KeyboardInterrupt

    (target := tmp_path / "out.mp4").write_text("old")
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        stylize_video(clip, target, "kiss", progress=interrupt)
    assert target.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [clip, target]
    assert threading.active_count() <= threads
