import dataclasses

import pytest

from styleforge import StyleForgeError, import_style, list_styles, remove_style
from styleforge.styles import home as folder
from styleforge.styles.store import bundled_styles, find_style

pytestmark = pytest.mark.usefixtures("home")


def own_names():
    return [style.name for style in list_styles()[len(bundled_styles()) :]]


def is_like(name, bundled):
    ours, theirs = (find_style(each).weights().norms for each in (name, bundled))
    return all(ours[key].equal(theirs[key]) for key in theirs)


@pytest.mark.parametrize(
    "name", ["../x", "<b>x</b>", "Été à 東京", "/etc/x", "a.b", "..", "雪" * 80]
)
def test_any_name_stays_text_and_inside_the_folder(home, tmp_path, name):
    import_style("kiss", name=name)
    assert [file.parent for file in tmp_path.rglob("*") if file.is_file()] == [home / "styles"]
    assert own_names() == [name]
    assert is_like(name, "kiss")
    remove_style(name)
    assert own_names() == []


def test_names_that_differ_only_a_little_are_different_styles():
    for name in ("a b", "a-b", "A B"):
        import_style("kiss", name=name)
    assert len(own_names()) == 3


def test_a_style_is_replaced_only_when_told():
    import_style("kiss", name="mine")
    with pytest.raises(StyleForgeError, match="already have a style 'mine'"):
        import_style("scream", name="mine")
    assert is_like("mine", "kiss")
    import_style("scream", name="mine", overwrite=True)
    assert is_like("mine", "scream")


def test_an_imported_checkpoint_outlives_its_file(checkpoint, tmp_path):
    copy = tmp_path / "candy.pth"
    copy.write_bytes(checkpoint.read_bytes())
    import_style(copy)
    copy.unlink()
    assert find_style("candy").weights().convolutions == find_style(checkpoint).weights()[0]


def test_the_users_style_is_not_hidden_by_one_bundled_later():
    folder.keep(dataclasses.replace(find_style("scream"), name="kiss"))
    assert find_style("kiss").title == "The Scream"
    remove_style("kiss")
    assert find_style("kiss").title == "The Kiss"


def test_a_name_that_was_free_in_the_first_release_stays_free():
    bundled = find_style("gold")
    assert import_style("kiss", name="gold") == find_style("gold") != bundled
    remove_style("gold")
    assert find_style("gold") == bundled


def test_a_damaged_file_hides_no_other(home, caplog):
    import_style("kiss", name="mine")
    (home / "styles/bad.safetensors").write_text("Dear diary")
    assert own_names() == ["mine"]
    assert "bad.safetensors is not a StyleForge style file" in caplog.text


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: import_style("kiss", name="scream", overwrite=True), "comes with StyleForge"),
        (lambda: import_style("kiss", name=""), "1 to 80 printable"),
        (lambda: import_style("kiss", name="a\nb"), "1 to 80 printable"),
        (lambda: remove_style("kiss"), "cannot be removed"),
        (lambda: remove_style("../kiss"), "There is no style"),
    ],
)
def test_what_cannot_be_done(action, message):
    with pytest.raises(StyleForgeError, match=message):
        action()
