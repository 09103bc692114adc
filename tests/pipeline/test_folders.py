"""In a folder no original is overwritten, and nothing is passed over in silence."""

import errno
import os

import numpy as np
import pytest

from styleforge import StyleForgeError, stylize_files
from tests.cards import card, saved, tiff
from tests.clips import write_clip


def paint(folder, out, **options):
    return stylize_files(folder, out, "kiss", strength=0, videos=True, **options)


def save(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".mp4", ".webm", ".mov"):
        write_clip(path, [card()], codec="libvpx-vp9" if path.suffix == ".webm" else "libx264")
    else:
        card().save(path)


@pytest.mark.parametrize("name", ["x.jpg", "x.png", "x.webp", "x.tif", "x.mp4", "x.mov", "x.webm"])
def test_an_output_folder_within_the_input_keeps_its_originals(tmp_path, name):
    for each in (name, f"best/{name}"):
        save(tmp_path / each)
    original = (tmp_path / "best" / name).read_bytes()
    with pytest.raises(StyleForgeError, match=f"best/{name} is an original"):
        paint(tmp_path, tmp_path / "best", overwrite=True)
    (warning,) = paint(tmp_path, tmp_path / "best").warnings
    assert f"(best/{name}); the output folder is not painted" in warning
    assert (tmp_path / "best" / name).read_bytes() == original

    (tmp_path / "best" / name).unlink()
    for _ in range(2):
        outcomes = paint(tmp_path, tmp_path / "best", overwrite=True)
        assert ([each.status for each in outcomes], outcomes.warnings) == (["painted"], ())


@pytest.mark.parametrize("out", ["best", ".hidden", "../link", "away"])
def test_so_does_it_one_that_cannot_be_read(tmp_path, out):
    for each in ("p/x.jpg", "p/best/x.jpg", "p/.hidden/x.jpg", "real/x.jpg"):
        save(tmp_path / each)
    (tmp_path / "link").symlink_to("p/best")
    (tmp_path / "p/away").symlink_to("../real")
    (tmp_path / "p" / out / "x.jpg").write_bytes(saved(card(), "JPEG")[:99])
    with pytest.raises(StyleForgeError, match="is an original"):
        paint(tmp_path / "p", tmp_path / "p" / out, overwrite=True)


def test_whatever_is_not_painted_is_named(tmp_path, monkeypatch):
    for each in ("in/a.jpg", "in/locked/b.jpg", "elsewhere/c.jpg", "in/.hidden.jpg"):
        save(tmp_path / each)
    (folder := tmp_path / "in").joinpath("linked").symlink_to(tmp_path / "elsewhere")
    (folder / "gone.jpg").symlink_to("nowhere")
    (folder / "notes.txt").write_text("Dear diary")
    (folder / "shot.dng").write_bytes(tiff(np.zeros((4, 4, 3), "u1"), t50706=1))
    os.mkfifo(folder / "pipe.jpg")
    scan = os.scandir

    def scan_as_a_user(path):  # The tests may run as root, to whom no folder is locked.
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", scan_as_a_user)
    outcomes = paint(folder, tmp_path / "out")
    assert [(each.source.name, *each[2:]) for each in outcomes] == [
        ("gone.jpg", "failed", "Cannot read gone.jpg: it is a broken link."),
        ("locked", "failed", "Cannot read locked: permission denied."),
        ("a.jpg", "painted", None),
    ]
    assert outcomes.warnings == (
        f"Passing over 2 files in {folder} (notes.txt, pipe.jpg); only pictures and videos are "
        "painted.",
        f"Passing over 1 file in {folder} (shot.dng); camera RAW and rare kinds of picture are not "
        "read.",
        f"Passing over {folder / 'linked'}, which is a link to a folder.",
    )
    outcomes = paint([folder / "locked", folder / "a.jpg"], tmp_path / "more")
    assert [each.status for each in outcomes] == ["failed", "painted"]
