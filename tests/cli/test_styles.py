"""`learn`, `styles` and `sheet`."""

import pytest

from styleforge import list_styles, sheet
from styleforge.media.reading import read_image
from styleforge.styles.store import bundled_styles, find_style
from styleforge.training.fitter import StyleFitter

pytestmark = pytest.mark.usefixtures("home", "short_schedules")


@pytest.fixture(autouse=True)
def _beside_the_photo(photo_file, monkeypatch):
    monkeypatch.chdir(photo_file.parent)


def test_learn_use_share_and_remove(cli):
    name = "[red]Mon chat é"
    learning = ("learn", "photo.png", "--photos", "photo.png", "--preview", "look.png")
    assert cli(*learning, "--name", name).status == 0
    assert name in cli("styles").out
    assert cli("apply", "photo.png", "-s", name, "-o", "painted.png").status == 0
    assert read_image("painted.png") == read_image("look.png")
    assert cli("styles", "export", name, "-o", "cat.safetensors").status == 0
    assert cli("styles", "remove", name).status == 0
    assert name not in cli("styles").out
    assert cli("styles", "import", "cat.safetensors", "--name", "cat").status == 0
    cli("apply", "photo.png", "-s", "cat", "-o", "again.png")
    assert read_image("again.png") == read_image("painted.png")


def test_a_picture_paints_as_its_imported_style_does(cli):
    assert cli("styles", "import", "photo.png").status == 0
    for style, out in (("photo.png", "a.png"), ("photo", "b.png")):
        assert cli("apply", "photo.png", "-s", style, "-o", out, "--device", "cpu").status == 0
    assert read_image("a.png") == read_image("b.png") != read_image("photo.png")


def test_learn_to_a_file_keeps_nothing_else(cli):
    assert cli("learn", "photo.png", "--name", "cat", "-o", "cat.safetensors").status == 0
    assert find_style("cat.safetensors").name == "cat"
    assert list_styles() == bundled_styles()


def test_ctrl_c_cancels_learning(cli, monkeypatch, home):
    def interrupted(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(StyleFitter, "_step", interrupted)
    assert cli("learn", "photo.png", "--name", "cat").status == 130
    assert not home.exists()


def test_import_a_checkpoint(cli, checkpoint):
    assert "Imported candy." in cli("styles", "import", checkpoint).err
    assert cli("apply", "photo.png", "-s", "candy", "-o", "painted.png").status == 0


def test_the_sheet_is_the_librarys(cli):
    assert cli("sheet", "photo.png", "-o", "sheet.png", "--strength", 0.5).status == 0
    assert read_image("sheet.png") == sheet("photo.png", strength=0.5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn photo.png --name kiss", "comes with StyleForge"),
        ("learn gone.png --name a", "Cannot read gone.png"),
        ("learn photo.png --name a -o photo.png --overwrite", "is an original"),
        ("learn photo.png --name a --preview photo.png --overwrite", "is an original"),
        ("learn photo.png --name a -o photo.png/a", "Cannot write in photo.png"),
        ("learn photo.png --name a -o .", "is a folder"),
        ("styles import gone.png", "Cannot read gone.png"),
        ("styles export kiss -o photo.png", "--overwrite replaces it"),
        ("styles export kiss -o kiss.pt", "saved as safetensors, not as pt"),
        ("styles export kiss -o kiss.safetensors --boldness 1", "only an .onnx file"),
        ("styles export kiss -o kiss.onnx --boldness 2", "boldness must be"),
        ("styles export kiss -o kiss.onnx --network vgg", "no network 'vgg'"),
        ("learn photo.png --name a -o a.onnx", "saved as safetensors, not as onnx"),
        ("learn photo.png --name a -o a.PTH", "name it a.safetensors"),
        ("learn photo.png --name a --preview -", "use one of .png"),
        ("train --photos . --paintings . -o -", "standard output"),
        ("styles remove kiss", "cannot be removed"),
        ("sheet photo.png -o photo.png --overwrite", "is an original"),
        ("sheet photo.png -o a.xyz", "use one of .png"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(cli, photo_file, command, message):
    before = photo_file.read_bytes()
    done = cli(*command.split())
    (line,) = done.err.splitlines()
    assert done.status == 1
    assert message in line
    assert {f: f.read_bytes() for f in photo_file.parent.iterdir()} == {photo_file: before}
