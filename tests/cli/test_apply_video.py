import json

import numpy as np
import pytest
from PIL import Image

from tests.clips import read_clip, write_clip, write_damaged_clip


@pytest.fixture(autouse=True)
def trip(photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "trip").mkdir()
    first, second = photo(32, 32), photo(32, 32).rotate(90)
    write_clip(folder / "clip.mp4", [first, second], sounds=["aac"])
    write_clip(tmp_path / "clip.mkv", [first, second]).rename(folder / "unnamed")
    first.save(folder / "moving.gif", save_all=True, append_images=[second])
    first.save(folder / "photo.jpg")


def results(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("source", ["trip/clip.mp4", "trip/moving.gif"])
def test_a_clip_goes_to_a_named_file_once(cli, tmp_path, source):
    assert cli("apply", source, "-s", "kiss", "-o", "a.webm").status == 0
    red, _, blue = read_clip(tmp_path / "a.webm").pictures.mean((0, 1, 2))
    assert red > blue + 40
    assert "Kept 1 of 1" in cli("apply", source, "-s", "scream", "-o", "a.webm").err


def test_an_animation_as_a_photo_is_its_first_frame(cli):
    assert cli("apply", "trip/moving.gif", "-s", "kiss", "-o", "a.png").status == 0
    assert np.shape(Image.open("a.png")) == (32, 32, 3)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], ["moving.gif.png", "photo.jpg"]),
        (["--videos"], ["clip.mp4", "moving.gif.png", "photo.jpg", "unnamed.mp4"]),
        (["--format", "webm"], ["clip.mp4.webm", "moving.gif.webm", "photo.jpg", "unnamed.webm"]),
    ],
)
def test_a_folders_videos_are_painted_if_asked_for(cli, tmp_path, caplog, options, names):
    assert cli("apply", "trip", "-s", "kiss", "-o", "out", *options).status == 0
    assert results(tmp_path / "out") == names
    assert ("Passing over 2 videos" in caplog.text) == (not options)


def test_json_tells_what_a_clip_lost(cli, photo, tmp_path):
    write_damaged_clip(tmp_path / "damaged.mkv", photo(32, 32))
    done = cli("apply", "damaged.mkv", "-s", "kiss", "-o", "a.mp4", "--json", "--strength", 0)
    report = json.loads(done.out)
    assert report["warnings"] == report["files"][0]["warnings"] == done.err.splitlines()[:2]
    assert "sound track" in report["warnings"][0]


def test_a_bad_clip_does_not_stop_the_rest(cli, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    done = cli("apply", "bad.mp4", "trip/clip.mp4", "-s", "kiss", "-o", "out", "--json")
    assert done.status == 1
    assert [each["status"] for each in json.loads(done.out)["files"]] == ["failed", "painted"]
    assert results(tmp_path / "out") == ["clip.mp4"]


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("trip/clip.mp4", "a.png", "Cannot write a.png as a video"),
        ("trip/clip.mp4", "trip/clip.mp4", "is an original"),
        ("trip/photo.jpg", "a.mp4", "it is a still picture"),
        ("trip", "a.mp4", "Several results need a folder"),
    ],
)
def test_a_wrong_output_is_explained(cli, source, out, message):
    done = cli("apply", source, "-s", "kiss", "-o", out)
    assert done.status == 1
    assert message in done.err
