"""However a file states its primaries and transfer curve, the same light gives the same sRGB."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from styleforge.media.colour import PRIMARIES, SRGB_PROFILE
from styleforge.media.video.reading import open_clip
from tests import cards
from tests.cards import BT2020, COLOURS, HLG, LINEAR, P3, PQ, SRGB, bands, card, chunk, read
from tests.clips import image_of, write_clip


def png(space, folder):
    return read(cards.png_with(cards.card_in(*space), chunk(b"cICP", bytes([*space, 0, 1]))))


def avif(space, folder):
    data = cards.saved(cards.card_in(*space), "AVIF", quality=100, subsampling="4:4:4")
    return read(data.replace(b"nclx\0\1\0\x0d", b"nclx" + struct.pack(">2H", *space)))


def heic(space, folder):
    deep = np.repeat(65535 * cards.signal(*space), 16, 0).astype("<u2")[None].repeat(48, 0)
    stated = {"color_primaries": space[0], "transfer_characteristics": space[1]}
    image = pillow_heif.from_bytes("RGB;16", (64, 48), deep.tobytes())
    image.save(folder / "a.heic", quality=-1, chroma=444, **stated)
    return read(folder / "a.heic")


def video(space, folder):
    def label(stream):
        stream.codec_context.color_primaries, stream.codec_context.color_trc = space
        stream.codec_context.colorspace = 6  # `write_clip` converts by BT.601's matrix.

    source = write_clip(
        folder / "a.mkv", [cards.card_in(*space)], pixels="yuv444p10le", adjust=label
    )
    with open_clip(source) as clip:
        return image_of(next(clip.frames))


@pytest.mark.parametrize("saved_as", [png, avif, heic, video])
@pytest.mark.parametrize(
    "space", [(P3, SRGB), (BT2020, 14), (1, LINEAR), (1, 5), (P3, 17), (BT2020, PQ), (BT2020, HLG)]
)
def test_code_points(saved_as, space, tmp_path):
    expected = cards.TONE_MAPPED if space[1] in (PQ, HLG) else COLOURS
    errors = abs(bands(saved_as(space, tmp_path)) - expected)
    # In the weak channel of a strong colour, one of PQ's 256 levels moves the result by ten.
    assert errors.mean() < 4
    assert errors.max() <= (20 if space[1] == PQ else 7)


def test_a_container_may_state_what_the_frames_leave_out(tmp_path):
    def label(stream):
        stream.codec_context.color_primaries, stream.codec_context.color_trc = BT2020, PQ
        stream.codec_context.colorspace = 6

    options = {"codec": "prores", "pixels": "yuv422p10le", "adjust": label}
    with open_clip(write_clip(tmp_path / "a.mov", [cards.card_in(BT2020, PQ)], **options)) as clip:
        assert abs(bands(image_of(next(clip.frames))) - cards.TONE_MAPPED).mean() < 4


def with_tag(profile, tag):
    """Puts a tag in place of the profile's copyright."""
    at = profile.index(b"cprt")
    start = int.from_bytes(profile[at + 4 : at + 8], "big")
    return (profile[:start] + tag + profile[start + len(tag) :]).replace(b"cprt", tag[:4])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize(("transfer", "name"), [(PQ, "BT.2100 PQ   "), (HLG, "Rec.2100 HLG ")])
def test_an_hdr_profile_gets_the_same_tone_map(format, transfer, name):
    tagged = with_tag(SRGB_PROFILE, b"cicp" + bytes([0, 0, 0, 0, BT2020, transfer, 0, 1]))
    named = SRGB_PROFILE.replace("sRGB built-in".encode("utf-16-be"), name.encode("utf-16-be"))
    for profile in (tagged, named):
        data = cards.saved(cards.card_in(BT2020, transfer), format, icc_profile=profile)
        decoded = Image.fromarray(np.array(Image.open(io.BytesIO(data))))
        by_code_points = cards.png_with(decoded, chunk(b"cICP", bytes([BT2020, transfer, 0, 1])))
        assert np.array_equal(read(data), read(by_code_points))


def gamma(value):
    return chunk(b"gAMA", struct.pack(">I", round(1e5 * value)))


def chromaticities(points):
    return chunk(b"cHRM", struct.pack(">8I", *(round(1e5 * each) for each in points)))


def test_pngs_gamma_and_chromaticities():
    data = cards.png_with(cards.card_in(P3, 5), gamma(1 / 2.8), chromaticities(PRIMARIES[P3]))
    assert bands(read(data)) == pytest.approx(COLOURS, abs=2)
    data = cards.png_with(cards.card_in(1, LINEAR), gamma(1))
    assert bands(read(data)) == pytest.approx(COLOURS, abs=2)


@pytest.mark.parametrize(
    "chunks",
    [
        [gamma(1 / 2.2), chromaticities(PRIMARIES[1])],
        [gamma(1), chunk(b"sRGB", b"\0")],
        [gamma(1), chunk(b"cICP", bytes([1, SRGB, 0, 1]))],
        [gamma(0), chromaticities([0] * 8)],
        [chunk(b"cICP", bytes([2, 2, 0, 1]))],
    ],
)
def test_srgb_in_any_spelling_and_nonsense_change_nothing(photo, chunks):
    assert np.array_equal(read(cards.png_with(photo(40, 30), *chunks)), photo(40, 30))


def test_white_and_grey_stay_neutral_under_any_primaries():
    greys = card([(0,) * 3, (30,) * 3, (128,) * 3, (255,) * 3])
    for code in (4, 10, 11):
        data = cards.png_with(greys, chunk(b"cICP", bytes([code, SRGB, 0, 1])))
        assert bands(read(data)) == pytest.approx(bands(greys), abs=1)


def test_narrow_range_and_alpha():
    narrow = card((16 + COLOURS * 219 / 255).round())
    narrow.putalpha(99)
    shown = read(cards.png_with(narrow, chunk(b"cICP", bytes([1, SRGB, 0, 0]))))
    assert bands(shown) == pytest.approx(COLOURS, abs=1)
    assert shown.getchannel("A").getextrema() == (99, 99)


def test_an_image_that_the_caller_has_opened_and_an_animation(tmp_path):
    wide, stated = cards.card_in(P3, SRGB), chunk(b"cICP", bytes([P3, SRGB, 0, 1]))
    file = tmp_path / "a.png"
    file.write_bytes(cards.png_with(wide, stated, save_all=True, append_images=[card()]))
    with Image.open(file) as image, open_clip(file) as clip:
        pictures = [read(image), image_of(next(clip.frames))]
    with Image.open(file) as loaded:
        loaded.load()
    in_memory = Image.open(io.BytesIO(cards.png_with(wide, stated)))
    for picture in (*pictures, read(loaded), read(in_memory), read(in_memory)):
        assert bands(picture) == pytest.approx(COLOURS, abs=1)
