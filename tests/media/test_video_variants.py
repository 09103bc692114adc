"""An awkward clip comes out as a player shows it, and its report says what was lost."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from styleforge import StyleForgeError, stylize_files, stylize_video
from styleforge.media import limits
from styleforge.media.video import pictures
from styleforge.media.video.survey import survey_clip
from tests.cards import COLOURS, bands, card
from tests.clips import write_clip, write_damaged_clip


@pytest.mark.parametrize(
    ("size", "matrix"), [((64, 576), "itu601"), ((64, 578), "itu709"), ((1280, 32), "itu709")]
)
def test_an_unlabelled_clip_has_the_matrix_of_its_size(through, tmp_path, size, matrix):
    frame = av.VideoFrame.from_image(card(size=size)).reformat(None, None, "yuv420p", None, matrix)
    with av.open(tmp_path / "in.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, width=size[0], height=size[1])
        file.mux([*stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(), "yuv420p"))])
        file.mux(stream.encode(None))
    assert bands(through(tmp_path / "in.mp4").pictures[0]) == pytest.approx(COLOURS, abs=7)


@pytest.mark.parametrize(("codec", "name"), [("libvpx-vp9", "in.webm"), ("libvpx", "in.mkv")])
def test_the_alpha_of_vp8_and_vp9_is_laid_on_white(through, tmp_path, codec, name):
    def allow_alpha(stream):
        stream.codec_context.options["auto-alt-ref"] = "0"

    picture = card().convert("RGBA")
    picture.paste(0, (0, 0, 16, 48))
    source = write_clip(
        tmp_path / name, [picture] * 3, None, codec=codec, pixels="yuva420p", adjust=allow_alpha
    )
    shown = bands(through(source).pictures[-1])
    assert shown == pytest.approx(np.array([(255, 255, 255), *COLOURS[1:]]), abs=6)


@pytest.mark.parametrize(
    ("codec", "name"), [("libx264", "in.avi"), ("mpeg4", "in.avi"), ("mpeg4", "in.asf")]
)
def test_b_frames_in_a_container_without_times_to_show_them(through, photo, tmp_path, codec, name):
    def allow_b_frames(stream):
        stream.codec_context.options["bf"] = "3"

    frames = [np.roll(photo(64, 48), index, 1) for index in range(20)]
    source = write_clip(
        tmp_path / name, frames, range(21), Fraction(1, 25), codec, adjust=allow_b_frames
    )
    after = through(source)
    assert after.times == pytest.approx(np.arange(20) / 25)
    assert after.seconds == pytest.approx(0.8)


@pytest.mark.parametrize("target", ["out.mp4", "out.mkv", "out.webm"])
def test_the_default_sound_track_and_the_languages_are_kept(tmp_path, target):
    def choose_second(tracks):
        tracks[1].disposition = av.stream.Disposition.default
        for track, language in zip(tracks, ["eng", "fin"], strict=True):
            track.metadata["language"] = language

    source = write_clip(
        tmp_path / "in.mkv", [card()] * 5, sounds=["aac"] * 2, adjust_sounds=choose_second
    )
    stylize_video(source, tmp_path / target, "kiss", strength=0)
    with av.open(tmp_path / target) as file:
        tracks = [(each.language, each.disposition & 1) for each in file.streams.audio]
    assert tracks == [("eng", 0), ("fin", 1)]


def joined(folder, *parts):
    files = [
        write_clip(folder / f"{n}.ts", frames, **more) for n, (frames, more) in enumerate(parts)
    ]
    (folder / "joined.ts").write_bytes(b"".join(file.read_bytes() for file in files))
    return folder / "joined.ts"


def wide_pixels(ratio):
    def adjust(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(ratio)

    return {"adjust": adjust}


def test_a_frame_of_another_shape_is_fitted_between_bars(through, tmp_path):
    upright, larger = [card(size=(32, 48))] * 8, [card(size=(128, 96))] * 8
    parts = (
        ([card(size=(32, 48))] * 8, wide_pixels(2)),
        (upright, wide_pixels(1)),
        (larger, wide_pixels(1)),
    )
    first, second, third = through(joined(tmp_path, *parts)).pictures[4::8]
    assert second[:, :14].max() < 8 > second[:, -14:].max()
    for picture in (first, second[:, 16:48], third):
        assert bands(picture) == pytest.approx(COLOURS, abs=12)


@pytest.mark.skipif(av.__version__ < "19", reason="Only PyAV 19 and later tell the crop.")
def test_a_clean_aperture_is_cropped_to(through, tmp_path):
    data = bytearray(write_clip(tmp_path / "in.mp4", [card()] * 2).read_bytes())
    clap = struct.pack(">I4s8I", 40, b"clap", 32, 1, 48, 1, 0, 1, 0, 1)
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.rindex(parent) - 4
        data[at : at + 4] = (int.from_bytes(data[at : at + 4], "big") + 40).to_bytes(4, "big")
    at = data.rindex(b"avcC") - 4
    (tmp_path / "in.mp4").write_bytes(data[:at] + clap + data[at:])
    picture = through(tmp_path / "in.mp4").pictures[1]
    assert picture.shape == (48, 32, 3)
    assert bands(picture) == pytest.approx(COLOURS[[1, 1, 2, 2]], abs=10)


def test_a_rare_colour_matrix_is_a_fault_of_the_source(through, tmp_path):
    source = write_clip(
        tmp_path / "in.mp4",
        [card()],
        adjust=lambda s: s.codec_context.options.update(colorspace="ycgco"),
    )
    with pytest.raises(StyleForgeError, match=r"Cannot read in\.mp4: .* YCgCo"):
        through(source)


def test_limits_count_a_frame_as_it_is_shown_and_build_none(tmp_path, monkeypatch):
    monkeypatch.delattr(pictures.Converter, "__call__")
    source = write_clip(tmp_path / "in.mp4", [card(size=(256, 256))], **wide_pixels(100))
    assert survey_clip(source).size == (25600, 256)
    monkeypatch.setattr(limits, "max_pixels", 6 * 10**6)
    with pytest.raises(StyleForgeError, match="more than 6 megapixels"):
        survey_clip(source)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png", "a.avif"])
def test_an_animations_length_is_known_without_decoding_it(tmp_path, monkeypatch, name):
    first, *rest = (card(np.roll(COLOURS, index, 0)) for index in range(4))
    durations = [60_000, 60_000, 10, 60_000]
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=durations)
    monkeypatch.delattr(Image.Image, "load")
    assert survey_clip(tmp_path / name) == ((64, 48), 4, pytest.approx(180.1))


def test_joined_recordings_count_with_their_whole_length(tmp_path):
    assert survey_clip(joined(tmp_path, *[([card()] * 25, {})] * 3)).seconds == pytest.approx(
        3, 0.05
    )


@pytest.mark.parametrize("target", ["out.mp4", "out.mkv"])
def test_the_credits_are_kept_if_asked_for_and_never_the_position(through, tmp_path, target):
    credits = {"artist": "Zoë", "copyright": "CC BY", "description": "A card", "date": "2021"}

    def describe(stream):
        stream.container.metadata.update(credits, location="+48.8584+002.2945/")

    source = write_clip(tmp_path / "in.mp4", [card()], adjust=describe)
    for keep in (False, True):
        tags = {
            k.lower(): v for k, v in through(source, target, keep_metadata=keep).metadata.items()
        }
        assert {key: tags[key] for key in [*credits, "location"] if key in tags} == (
            credits if keep else {}
        )


def test_the_reports_carry_what_was_lost(through, tmp_path):
    damaged_clip = write_damaged_clip(tmp_path / "damaged.mkv", card())
    lost = (
        "Leaving out a sound track of damaged.mkv in an unknown format.",
        "Some frames of damaged.mkv are damaged, and are left out or patched.",
    )
    assert sorted(through(damaged_clip).warnings) == list(lost)
    (outcome,) = outcomes = stylize_files(damaged_clip, tmp_path / "out", "kiss", strength=0)
    assert (outcome.status, sorted(outcome.warnings)) == ("painted", list(lost))
    assert outcomes.warnings == outcome.warnings
    assert through(write_clip(tmp_path / "whole.mp4", [card()], sounds=["aac"])).warnings == ()
