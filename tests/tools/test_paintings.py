import json

from PIL import Image

from styleforge import paths
from tools.paintings import SIDE, copy_paintings


def test_the_copies_follow_the_list_of_styles(tmp_path, monkeypatch):
    first, second, copies = folders = [tmp_path / name for name in ("first", "second", "copies")]
    for folder in folders:
        folder.mkdir()
    monkeypatch.setattr(paths, "PAINTINGS", copies)
    monkeypatch.setattr(paths, "STYLE_LIST", tmp_path / "styles.json")
    names = "wide", "tall", "kept", "lost"
    paths.STYLE_LIST.write_text(json.dumps([{"name": n, "painting": f"{n}.png"} for n in names]))
    Image.new("RGB", (2 * SIDE, SIDE)).save(first / "wide.png")
    for name in ("wide", "tall"):
        Image.new("RGB", (SIDE, 2 * SIDE)).save(second / f"{name}.png")
    for name in ("kept", "dropped"):
        Image.new("RGB", (1, 1)).save(paths.painting(name))
    assert copy_paintings([first, second]) == ["lost.png"]
    sizes = {file.stem: Image.open(file).size for file in copies.iterdir()}
    assert sizes == {"wide": (SIDE, SIDE // 2), "tall": (SIDE // 2, SIDE), "kept": (1, 1)}
