from styleforge import stylize
from styleforge.styles.store import find_style
from tests.styles.dial import BOLD, GENTLE, with_dial
from tools import contact_sheets


def test_a_row_shows_the_dial_the_first_look_and_the_others(photo, monkeypatch):
    monkeypatch.setattr(contact_sheets, "lay_out", lambda tiles, columns: dict(tiles[:columns]))
    photos = [photo(40, 40)] * 2
    row = contact_sheets.contact_sheet(with_dial("kiss"), photos, [find_style("scream")])
    assert list(row) == ["photo", "kiss at 0", "kiss at 0.25", "kiss at 1", "kiss-v1", "scream"]
    assert row["kiss at 0"] == stylize(photos[0], GENTLE)
    assert row["kiss at 1"] == stylize(photos[0], BOLD)


def test_each_photo_has_a_row_of_its_own(photo):
    one, three = (
        contact_sheets.contact_sheet(with_dial("new"), [photo(40, 40)] * n, []) for n in (1, 3)
    )
    assert three.width == one.width
    assert three.height > 2 * one.height
