import pytest
import torch

from styleforge import Style, StyleForgeError, Stylizer, import_style, remove_style
from styleforge.styles import archive
from styleforge.styles.store import find_blend, find_style
from styleforge.styles.style import with_weights
from tests.styles.dial import BOLD, DEFAULT, GENTLE, with_dial


def norms_of(style, boldness=None, network=None):
    ((weights, _),) = find_blend(style).at(boldness).parts(network)
    return {name: tensor.float() for name, tensor in weights.norms.items()}


def test_the_dial_runs_from_the_gentle_norms_to_the_bold_ones(backend, network, batch):
    def paint(style, **dial):
        options = {"network": network, "backend": backend.name, "device": backend.device}
        return Stylizer(style, **options, **dial)(batch(64, 48))

    style = with_dial("mine")
    assert torch.equal(paint(style, boldness=0), paint(GENTLE))
    assert torch.equal(paint(style, boldness=1), paint(BOLD))
    assert torch.equal(paint(style), paint(style, boldness=DEFAULT))


def test_a_blend_moves_all_its_styles_or_leaves_each_at_its_default():
    blend = {with_dial("low", 0.1): 1, with_dial("high", 0.7): 1}
    torch.testing.assert_close(norms_of(blend), norms_of({GENTLE: 0.6, BOLD: 0.4}))
    torch.testing.assert_close(norms_of(blend, 0.9), norms_of({GENTLE: 0.1, BOLD: 0.9}))


def test_a_style_without_a_dial_stays_as_it_is_and_warns_once(caplog):
    plain = Style("never dialled", "", "", {"classic": find_style(GENTLE).weights()})
    blend = find_blend({plain: 1, with_dial("mine"): 1})
    assert (plain.boldness, find_blend(plain).has_dial(), blend.has_dial()) == (None, False, True)
    torch.testing.assert_close(norms_of(plain), norms_of(GENTLE))
    assert not caplog.messages
    torch.testing.assert_close(norms_of(plain, 1), norms_of(GENTLE))
    torch.testing.assert_close(norms_of(blend, 1), norms_of({GENTLE: 1, BOLD: 1}))
    assert len(caplog.messages) == 1
    assert "never dialled has no boldness dial" in caplog.text


@pytest.mark.parametrize("boldness", [-0.1, 1.5, float("nan"), "1"])
def test_a_wrong_boldness_is_refused_with_or_without_a_dial(boldness):
    for style in (GENTLE, with_dial("mine")):
        with pytest.raises(StyleForgeError, match="boldness must be a number from 0 to 1"):
            Stylizer(style, boldness=boldness)


def test_a_dial_on_one_network_survives_its_file_and_a_new_name(tmp_path):
    weights = with_weights(with_dial("mine"), find_style(GENTLE).weights("steady"))
    Style("mine", "", "", weights, boldness=0.6).save(tmp_path / "x")
    style = import_style(tmp_path / "x", name="renamed")
    remove_style("renamed")
    assert (style.boldness, style.has_dial(), style.has_dial("steady")) == (0.6, True, False)
    torch.testing.assert_close(norms_of(style, 1), norms_of(BOLD), rtol=0, atol=0)


def test_only_a_style_with_a_dial_is_saved_as_version_2(tmp_path):
    for style, version in ((find_style(GENTLE), 1), (with_dial("mine"), 2)):
        style.save(tmp_path / "x")
        assert archive.read_archive(tmp_path / "x", "style")[0]["version"] == version


@pytest.mark.parametrize(
    ("header", "tensors", "message"),
    [
        ({"boldness": None}, {}, "no default boldness"),
        ({"boldness": 2}, {}, "no default boldness"),
        ({}, {"bold/classic/in1.bias": torch.zeros(31)}, "do not fit"),
    ],
)
def test_a_damaged_dial_is_refused(tmp_path, header, tensors, message):
    with_dial("mine").save(tmp_path / "x")
    good_header, good_tensors = archive.read_archive(tmp_path / "x", "style")
    archive.write_archive(tmp_path / "x", "style", good_header | header, good_tensors | tensors)
    with pytest.raises(StyleForgeError, match=message):
        find_style(tmp_path / "x")
