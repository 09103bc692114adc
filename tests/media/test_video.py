"""Clips of every kind come through with their timing, sound and colours. Nothing is painted."""

import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from styleforge import StyleForgeError, paths, stylize_video
from styleforge.media import colour
from styleforge.media.video.clip import is_video
from tests.clips import read_clip, write_clip


@pytest.fixture
def pictures(photo):
    return [np.roll(photo(64, 48), 2 * index, 1) for index in range(12)]


def differ(a, b):
    return abs(np.asarray(a, int) - b).mean()


UNEVEN = [0, 20, 90, 100, 133, 400, 420, 450, 451, 600, 640, 700, 950]


@pytest.mark.parametrize("target", ["out.mp4", "out.mov", "out.mkv", "out.webm"])
@pytest.mark.parametrize("times", [None, UNEVEN], ids=["even", "uneven"])
def test_timing_and_pictures_are_kept(through, pictures, tmp_path, times, target):
    before = read_clip(source := write_clip(tmp_path / "in.mp4", pictures, times))
    after = through(source, target)
    assert after.times == before.times
    assert after.seconds == pytest.approx(before.seconds, abs=1e-3)
    assert after.kind == ("vp9" if target == "out.webm" else "h264", "yuv420p")
    assert after.sounds == []
    assert differ(after.pictures, before.pictures) < 5


def test_a_rate_that_no_millisecond_fits(through, pictures, tmp_path):
    times, tick = range(0, 13 * 1001, 1001), Fraction(1, 24000)
    source = write_clip(tmp_path / "in.mp4", pictures, times, tick)
    assert through(source).times == [float(time * tick) for time in times[:-1]]


def test_sound_that_a_browser_plays_is_copied(through, pictures, tmp_path):
    before = read_clip(source := write_clip(tmp_path / "in.mp4", pictures, sounds=["aac", "aac"]))
    after = through(source)
    assert (after.sounds, after.beep, after.seconds) == (["aac"] * 2, before.beep, before.seconds)
    assert np.array_equal(after.sound, before.sound)


@pytest.mark.parametrize(
    ("name", "codec", "sound", "start", "target"),
    [
        ("in.mov", "libx264", "pcm_s16le", 0, "out.mp4"),
        ("in.webm", "libvpx-vp9", "libopus", 0, "out.mp4"),
        ("in.webm", "libvpx-vp9", "libopus", 0, "out.webm"),
        ("in.mp4", "libx264", "aac", 0, "out.webm"),
        ("in.mkv", "libx264", "flac", 0, "out.mkv"),
        ("in.ts", "libx264", "aac", 600, "out.mp4"),
        ("in.ts", "libx264", "ac3", 600, "out.mp4"),
    ],
)
def test_any_sound_stays_in_step(through, pictures, tmp_path, name, codec, sound, start, target):
    source = write_clip(tmp_path / name, pictures, codec=codec, sounds=[sound], start=start)
    before, after = read_clip(source), through(source, target)
    assert after.sounds == ["opus" if target == "out.webm" else "aac"]
    assert after.beep - after.times[0] == pytest.approx(0.24, abs=0.01)
    assert after.seconds == pytest.approx(before.seconds, abs=0.05)


@pytest.mark.parametrize("sound", ["aac", "ac3"])
def test_joined_recordings_play_on_though_the_clock_and_the_channels_change(
    through, pictures, tmp_path, sound
):
    parts = [
        write_clip(tmp_path / f"{each}.ts", pictures, sounds=[sound], layout=each)
        for each in ("stereo", "5.1")
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    after = through(joined)
    assert is_video(joined)
    assert np.diff(after.times) == pytest.approx([0.04] * 23)
    assert after.seconds == pytest.approx(0.96, abs=0.1)


def test_transparency_is_laid_on_white(through, tmp_path):
    clear = np.zeros((16, 16, 4), np.uint8)
    assert (
        through(
            write_clip(tmp_path / "in.mov", [clear] * 2, codec="png", pixels="rgba")
        ).pictures.min()
        > 250
    )


@pytest.mark.parametrize("size", [(63, 47), (1, 1), (3, 200)])
def test_an_odd_side_gains_a_copy_of_its_last_line(through, photo, tmp_path, size):
    grey = photo(*size).convert("L").convert("RGB")
    after = through(write_clip(tmp_path / "in.mp4", [grey] * 3, pixels="yuv444p"))
    padded = np.pad(grey, [(0, size[1] % 2), (0, size[0] % 2), (0, 0)], "edge")
    assert after.kind == ("h264", "yuv420p")
    assert differ(after.pictures[0], padded) < 4


@pytest.mark.slow
def test_a_cancelled_clip_is_freed_while_ffmpeg_logs_to_python(python, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (30, 240, 320, 3), np.uint8)
    source = write_clip(tmp_path / "in.mp4", [x // (1 + i // 3 % 3) for i, x in enumerate(noise)])
    code = f"""
import av, faulthandler, gc, styleforge
av.logging.set_level(av.logging.ERROR)
faulthandler.dump_traceback_later(300, exit=True)  # This ends a deadlock.
def cancel(report):
    if report.frames == last:
        raise InterruptedError
for last in (8, 14, 20, 26):
    try:
        styleforge.stylize_video(
            {str(source)!r}, {str(tmp_path / "out.mp4")!r}, "kiss", strength=0, progress=cancel
        )
    except InterruptedError:
        print(last)
    gc.collect()
"""
    assert python(code).split() == ["8", "14", "20", "26"]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
def test_a_phones_rotation_is_applied_once(through, pictures, tmp_path, quarters, mirrored):
    def turn(stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)

    after = through(write_clip(tmp_path / "in.mp4", pictures[:2], adjust=turn))
    upright = np.rot90(pictures[0], quarters)
    assert after.rotation == 0
    assert differ(after.pictures[0], upright[:, ::-1] if mirrored else upright) < 7


def test_wide_pixels_become_square_and_max_side_shrinks(through, pictures, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    source = write_clip(tmp_path / "in.mp4", pictures, adjust=widen)
    assert through(source).pictures.shape[1:3] == (48, 96)
    assert through(source, max_side=40).pictures.shape[1:3] == (20, 40)


@pytest.mark.parametrize(("codec", "pixels"), [("libx265", "yuv420p10le"), ("libx264", "yuvj420p")])
def test_ten_bits_and_full_range(through, pictures, tmp_path, codec, pixels):
    after = through(write_clip(tmp_path / "in.mp4", pictures, codec=codec, pixels=pixels))
    assert after.kind == ("h264", "yuv420p")
    assert differ(after.pictures, pictures) < 5


@pytest.mark.parametrize(
    ("transfer", "grey", "white"), [(colour.HLG, 0.38, 0.75), (colour.PQ, 0.38, 0.58)]
)
def test_high_dynamic_range_is_mapped_to_a_screens(through, tmp_path, transfer, grey, white):
    def label(stream):
        stream.codec_context.color_trc = transfer

    levels = np.repeat(np.array([0, grey, white, 1]) * 255, 16).round().astype(np.uint8)
    chart = np.tile(levels[None, :, None], (32, 1, 3))
    source = write_clip(tmp_path / "in.mp4", [chart] * 2, pixels="yuv420p10le", adjust=label)
    assert through(source).pictures[0, 16, 8::16, 1] == pytest.approx([0, 109, 231, 252], abs=5)


@pytest.mark.parametrize("name", ["in.gif", "in.webp", "in.png"])
def test_an_animation_keeps_its_frames_and_their_times(through, pictures, tmp_path, name):
    first, *rest = map(Image.fromarray, pictures[:4])
    first.save(
        tmp_path / name, save_all=True, append_images=rest, duration=[50, 300, 0, 70], lossless=True
    )
    after = through(tmp_path / name)
    assert (after.times, after.seconds) == ([0, 0.05, 0.35, 0.45], 0.52)
    assert differ(after.pictures, pictures[:4]) < 6


def test_where_it_was_taken_is_left_out(through, pictures, tmp_path):
    def locate(stream):
        stream.container.metadata["location"] = "+48.8584+002.2945/"

    source = write_clip(tmp_path / "in.mp4", pictures, adjust=locate)
    assert "location" in read_clip(source).metadata
    assert "location" not in through(source).metadata


def test_a_title_in_another_encoding_is_no_obstacle(through, pictures, tmp_path):
    def name(stream):
        stream.container.metadata["title"] = "summer"

    source = write_clip(tmp_path / "in.mp4", pictures, adjust=name)
    source.write_bytes(source.read_bytes().replace(b"summer", b"\xe9t\xe9 !!"))
    assert len(through(source).times) == 12


def test_names_stay_text(pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "in.mp4", pictures).rename("concat:été %d")
    assert stylize_video("concat:été %d", "pipe:/<b>.mp4", "kiss", strength=0).frames == 12
    assert len(read_clip(tmp_path / "pipe:/<b>.mp4").times) == 12


class TestRefused:
    @pytest.fixture
    def refused(self, tmp_path):
        def check(source, message, target="out/a.mp4"):
            with pytest.raises(StyleForgeError, match=message):
                stylize_video(source, tmp_path / target, "kiss", strength=0)
            assert not list(tmp_path.glob("out/*"))

        return check

    @pytest.mark.parametrize(
        ("name", "options"),
        [("a.mp4", None), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", None)],
    )
    def test_a_file_that_breaks_off(self, refused, pictures, tmp_path, name, options):
        source = write_clip(tmp_path / name, pictures * 4, options=options)
        source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
        refused(source, f"Cannot read {name}: it is cut short")

    def test_what_is_no_video(self, refused, photo_file, tmp_path):
        (tmp_path / "empty.mp4").touch()
        refused(tmp_path / "empty.mp4", "empty.mp4: it is empty")
        refused(tmp_path / "none.mp4", "none.mp4: no such file")
        refused(tmp_path, "it is not a file")
        refused(photo_file, "it is a still picture")
        refused(shutil.copy(paths.STYLE_LIST, tmp_path / "a.mp4"), "not a video in a known format")
        refused(b"data", "named by its path")

    def test_sound_alone(self, refused, tmp_path):
        with av.open(tmp_path / "song.mp4", "w") as file:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 9000), "f"), "fltp", "mono")
            silence.sample_rate, track = 44_100, file.add_stream("aac", 44_100)
            file.mux([*track.encode(silence), *track.encode(None)])
        refused(tmp_path / "song.mp4", "it has no pictures")

    def test_a_playlist_opens_no_other_file(self, refused, pictures, tmp_path):
        write_clip(tmp_path / "private.mp4", pictures)
        (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
        refused(tmp_path / "list.mp4", "not a video in a known format")

    def test_a_wrong_target(self, refused, pictures, tmp_path):
        source = write_clip(tmp_path / "a.mp4", pictures)
        refused(source, "is an original", "a.mp4")
        refused(source, "Cannot write a.png as a video", "a.png")
        refused(source, "Cannot write in", "a.mp4/b.mp4")
