import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import ExifTags, Image

from styleforge import stylize
from styleforge.engine.stylizer import Stylizer
from styleforge.media.reading import read_image
from tests.styles.dial import BOLD, with_dial


def tree(folder):
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())


@pytest.fixture
def album(photo, tmp_path):
    (tmp_path / "album/trip").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "a.bmp", "trip/[red]é :cat:.JPG"):
        photo(24, 16).save(tmp_path / "album" / name)
    return tmp_path / "album"


def test_one_photo_to_one_file(cli, photo_file, tmp_path):
    done = cli("apply", photo_file, "-s", "kiss", "-o", tmp_path / "x.png", "--backend", "torch")
    assert done.status == 0
    assert "torch backend" in done.err
    assert np.array_equal(
        read_image(tmp_path / "x.png"), stylize(photo_file, "kiss", backend="torch")
    )


def test_a_folder_keeps_its_tree_and_goes_on_past_a_bad_file(cli, album, tmp_path):
    (album / "[bold]0\n.png").touch()
    done = cli("apply", album, "-s", "kiss", "-o", tmp_path / "out", "--max-side", 12)
    assert done.status == 1
    assert r"Cannot read [bold]0\n.png: it is empty." in done.err.splitlines()
    assert tree(tmp_path / "out") == ["a.bmp.png", "a.jpg", "a.png", "trip/[red]é :cat:.JPG"]
    assert read_image(tmp_path / "out/a.jpg").size == (12, 8)


def test_results_are_kept_unless_told_otherwise(cli, album):
    command = ("apply", album, "-s", "kiss", "-o", album / "out")
    cli(*command)
    (album / "out/a.png").write_text("mine")
    assert "Kept 4 of 4" in cli(*command).err
    assert (album / "out/a.png").read_text() == "mine"
    assert cli(*command, "--overwrite").status == 0
    assert read_image(album / "out/a.png").size == (24, 16)
    assert len(tree(album / "out")) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.png -o trip/../a.png --overwrite", "is an original"),
        (". -o . --overwrite", "is an original"),
        ("a.png trip/a.png -o out", "would both be written"),
        ("a.jpg --mask a.png -o a.png --overwrite", "is an original"),
        ("a.jpg -s a.png:2,kiss -o a.png --overwrite", "is an original"),
        ("a.png -o out --format gif", "use one of .png"),
        ("a.png -o out.png --format jpg", "does not name a jpg file"),
        ("a.png -o out.png --strength 2", "strength must be"),
        ("a.png -o out.png -s kiss:-1,scream", "weight of kiss must be"),
        ("a.png a.jpg -o out.png", "need a folder"),
        ("a.png -o out.xyz", "use one of .png"),
        ("a.png a.jpg -o -", "Standard output takes one result"),
        ("trip -o -", "Standard output takes one result"),
        ("a.png -o - --json", "both need standard output"),
        (". -o trip --overwrite", "trip/a.png is an original"),
        ("gone.png -o out.png", "no such file"),
        (". -o a.jpg/out", "Cannot write in"),
        ("a.png -o out.png -s gone.jpg", "Cannot read gone.jpg"),
        ("a.png -o a.jpg/out.png", "Cannot write"),
        ("a.png -o out.png -s nope", "There is no style 'nope'"),
        ("a.png -o out.png --backend fused --device cpu", "need a C++ compiler"),
    ],
)
@pytest.mark.usefixtures("no_compiler")
def test_a_mistake_is_one_line_and_touches_nothing(cli, album, monkeypatch, arguments, message):
    monkeypatch.chdir(album)
    shutil.copy("a.png", "trip")
    before = {name: (album / name).read_bytes() for name in tree(album)}
    done = cli("apply", "-s", "kiss", *arguments.split())
    assert done.status == 1
    (line,) = done.err.splitlines()
    assert message in line
    assert {name: (album / name).read_bytes() for name in tree(album)} == before


def test_a_bad_file_in_a_subfolder_is_named_with_it(cli, album, tmp_path):
    (album / "trip/a.jpg").touch()
    done = cli("apply", album, "-s", "kiss", "-o", tmp_path / "out")
    assert f"{album / 'trip'}: Cannot read a.jpg: it is empty." in done.err


def test_ctrl_c_still_reports(cli, album, tmp_path, monkeypatch):
    monkeypatch.setattr(Stylizer, "__call__", Mock(side_effect=KeyboardInterrupt))
    done = cli("apply", album, "-s", "kiss", "-o", tmp_path / "out", "--json")
    assert (done.status, json.loads(done.out)["painted"]) == (130, 0)
    assert "the same command goes on" in done.err


def test_json_reports_on_every_file(cli, album, tmp_path):
    (album / "bad.jpg").write_text("Dear diary")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.png").touch()
    done = cli("apply", album, "-s", "kiss", "-o", tmp_path / "out", "--json", "--backend", "torch")
    report = json.loads(done.out)
    assert (done.status, report["backend"]) == (1, "torch")
    assert [report[status] for status in ("painted", "skipped", "failed")] == [3, 1, 1]
    assert {
        "source": str(album / "bad.jpg"),
        "target": str(tmp_path / "out/bad.jpg"),
        "status": "failed",
        "error": "Cannot read bad.jpg: it is not a picture in a known format.",
    } in report["files"]


def test_what_is_passed_over_is_named_in_both_reports(cli, album, tmp_path):
    (album / "notes\x1b.txt").write_text("Dear diary")
    (album / "gone.jpg").symlink_to("nowhere")
    done = cli("apply", album, "-s", "kiss", "-o", tmp_path / "out", "--json", "--strength", 0)
    (warning,) = json.loads(done.out)["warnings"]
    assert "(notes\x1b.txt)" in warning
    assert done.status == 1
    assert done.err.splitlines()[:2] == [
        warning.replace("\x1b", r"\x1b"),
        "Cannot read gone.jpg: it is a broken link.",
    ]


def test_quality_and_metadata(cli, photo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Copyright] = "CC BY"
    photo(24, 16).save(tmp_path / "a.jpg", exif=exif)
    for command in ("apply", "sheet"):
        out, flags = tmp_path / f"{command}.jpg", ["--quality", 50, "--keep-metadata"]
        cli(command, tmp_path / "a.jpg", "-s", "kiss", "-o", out, *flags)
        with Image.open(out) as result:
            assert result.quantization[0][0] == 16
            assert result.getexif()[ExifTags.Base.Copyright] == "CC BY"


def test_pictures_in_a_folder_are_known_by_content_too(cli, album, photo, tmp_path):
    (album / "notes.txt").write_text("Dear diary")
    for name, format in (("scan", "PNG"), ("b.dat", "JPEG"), ("raw.nef", "TIFF")):
        photo(24, 16).save(album / name, format)
    assert cli("apply", album, "-s", "kiss", "-o", tmp_path / "out", "--format", "jpg").status == 0
    assert tree(tmp_path / "out")[:-1] == [
        "a.bmp.jpg",
        "a.jpg",
        "a.png.jpg",
        "b.dat.jpg",
        "scan.jpg",
    ]


def test_boldness(cli, photo_file, tmp_path):
    with_dial("dial").save(style := tmp_path / "dial.safetensors")
    cli("apply", photo_file, "-s", style, "--boldness", "1", "-o", tmp_path / "x.png")
    assert read_image(tmp_path / "x.png") == stylize(photo_file, BOLD)


def test_an_automatic_stroke_that_stays_sharp(cli, photo, tmp_path):
    photo(1280, 20).save(wide := tmp_path / "wide.png")
    command = "apply", wide, "-s", "kiss", "--sharp", "-o", tmp_path / "x.png", "--stroke"
    cli(*command, "auto")
    assert read_image(tmp_path / "x.png") == stylize(wide, "kiss", stroke=1.25, sharp=True)
    refused = cli(*command, "big")
    assert refused.status == 2
    assert "'big' is not a number or auto" in refused.err


def test_the_controls_and_a_blend_give_the_librarys_picture(cli, photo_file, tmp_path):
    Image.linear_gradient("L").save(mask := tmp_path / "mask.png")
    flags = "--strength 0.8 --stroke 1.5 --keep-colors --invert-mask --feather 0.1 -s kiss:3,scream"
    cli("apply", photo_file, *flags.split(), "--mask", mask, "-o", tmp_path / "x.png")
    assert read_image(tmp_path / "x.png") == stylize(
        photo_file,
        {"kiss": 3, "scream": 1},
        strength=0.8,
        stroke=1.5,
        keep_colors=True,
        mask=mask,
        invert_mask=True,
        feather=0.1,
    )
