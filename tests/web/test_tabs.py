"""What the tabs show and what they compute, without a browser, which a GPU may not have."""

import math
from urllib.parse import unquote

import pytest
import torch

from styleforge import stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.runtime.devices import device_name
from styleforge.web import memo, photos, service
from tests.styles.dial import BOLD, with_dial

pytestmark = pytest.mark.cxx


@pytest.fixture
def file(device, photo, uploads):
    """A GPU gets a JPEG that is large enough for its own decoder."""
    photo(*((800, 600) if device.type == "cuda" else (70, 45))).save(uploads / "cat.jpg")
    return str(uploads / "cat.jpg")


@pytest.fixture
def show(ask, file):
    return lambda action="paint", **form: ask(action, photo={"path": file}, **form)


def picture(reply, format="png"):
    return read_image(unquote(reply["downloads"][format].partition("=")[2]))


@pytest.mark.parametrize(
    ("backend", "label"), [("fused", "Fused kernels"), ("torch", "PyTorch fp32")]
)
def test_the_timer_names_what_the_toggle_chose(show, device, network, backend, label):
    timer = show(backend=backend, network=network)["status"]
    assert f"<b>{label}</b> on {device_name(device)}" in timer


def test_compare_shows_two_pictures_and_the_chart(show, device, network):
    reply = show("compare", network=network)
    for name, url in zip(("fused", "torch"), reply["pictures"], strict=True):
        assert url.endswith(f"cat-kiss-{name}.jpg")
        assert reply["downloads"][name].endswith(f"cat-kiss-{name}.png")
    on_gpu = ["than PyTorch fp16", "fp16 + fuse()"] * (device.type == "cuda")
    for part in ("than PyTorch fp32", "pictures", "from file to file", *on_gpu):
        assert part in reply["status"]


def test_the_psnr_is_that_of_the_pictures_shown(show):
    assert "Identical" in show("compare", controls={"strength": 0})["status"]
    reply = show("compare", controls={"strength": 0.9})
    agreement = psnr(*(to_batch(picture(reply, name)) for name in ("fused", "torch")))
    assert ("Identical" if math.isinf(agreement) else f"{agreement:.1f} dB") in reply["status"]


def test_nothing_is_done_twice(show, file, device, monkeypatch):
    done = []
    for module, name in ((photos, "read_picture"), (service, "time_network")):
        work = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, n=name, f=work, **k: done.append(n) or f(*a, **k)
        )

    def work_for(form=None, **controls):
        done.clear()
        reply = show(**form or {}, controls=controls)
        assert ("earlier run" in reply["status"]) == ("time_network" not in done)
        return done, reply["pictures"][0], picture(reply)

    work, before, _ = work_for()
    assert work == ["read_picture", "time_network"]
    for form in ({"blend": [["scream", 1]]}, {"network": "steady"}, {"afresh": True}):
        assert work_for(form)[:2] == (["time_network"], before)
    assert work_for(stroke=2)[:2] == (["time_network"], before)
    assert work_for(sharp=False)[0] == []
    assert work_for(stroke=2, sharp=False)[0] == ["time_network"]
    adjusted = stylize(file, "kiss", strength=0.5, keep_colors=True, device=device)
    assert work_for(strength=0.5, keep_colors=True) == ([], before, adjusted)
    assert work_for(strength=0)[2] == read_image(file)
    assert work_for({"visitor": "another"})[0] == ["read_picture", "time_network"]


def test_a_larger_output_size_keeps_the_strokes_and_adds_a_fine_pass(show, file, photo, device):
    photo(2048, 32).save(file)
    reply = show(size=2048)
    assert "at 1024×16 and its fine pass at 2048×32" in reply["status"]
    assert "With" not in reply["status"]
    expected = stylize(file, "kiss", stroke="auto", sharp=True, device=device)
    assert psnr(to_batch(picture(reply)), to_batch(expected)) > 45


def test_boldness_is_in_the_memos_key(show, file, device, uploads, caplog):
    with_dial("dial").save(dial := uploads / "dial.safetensors")

    def painted(style, **controls):
        reply = show(blend=[[style, 1]], controls=controls)
        return picture(reply), "earlier run" in reply["status"], "boldness" in reply["status"]

    own, usual = {"path": str(dial)}, stylize(file, dial, device=device)
    assert painted(own) == (usual, False, False)
    bolder = stylize(file, dial, boldness=0.8, device=device)
    for is_repeat in (False, True):
        assert painted(own, boldness=0.8) == (bolder, is_repeat, True)
    assert painted(own, boldness=None) == (usual, True, False)
    assert painted(BOLD) == (stylize(file, BOLD, device=device), False, False)
    assert "no boldness dial" not in caplog.text


@pytest.mark.parametrize(
    ("wanted", "name", "why"),
    [
        ("kiss", "kiss 2", "that name is taken"),
        ("mine", "mine 3", "that name is taken"),
        ("x" * 81, "x" * 80, "up to 80 characters"),
        ("\U0001f469\u200d\U0001f3a8", "\U0001f469 \U0001f3a8", "no invisible ones"),
    ],
)
def test_a_name_never_changes_without_a_word(ask, uploads, wanted, name, why):
    with_dial("dial").save(file := uploads / "dial.safetensors")
    reply = ask("style", file={"path": str(file)}, name=wanted, taken=["mine", "mine 2"])
    assert reply["style"]["name"] == name
    assert f"“{name}” and not “{wanted}”" in reply["renamed"] and why in reply["renamed"]


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"photo": {"path": "/" * 2000}}, "The photo cannot be used"),
        ({"photo": None}, "The photo cannot be used"),
        ({"photo": "../photos/cat"}, "The photo cannot be used"),
        ({"controls": {"mask": "/etc/hostname"}}, "The controls cannot be used"),
        ({"controls": {"strength": 2}}, "strength must be a number from 0 to 1"),
        ({"blend": []}, "A blend needs a style"),
        ({"network": "other"}, "no network 'other'"),
        ({"size": -1}, "max_side"),
    ],
)
def test_a_bad_form_is_refused_in_words(ask, form, words):
    assert words in ask("paint", **{"photo": "cat", **form})["error"]


def test_a_file_that_is_gone_or_is_no_upload_is_asked_for_again(ask, uploads, photo_file):
    (link := uploads / "link.png").symlink_to(photo_file)
    for path in map(str, (uploads / "gone.png", photo_file, link, uploads, "\0", "x" * 1000)):
        assert ask("paint", photo={"path": path}) == {"missing": [path]}


def test_the_cache_is_bounded_and_forgets(monkeypatch):
    monkeypatch.setattr(memo, "MAX_BYTES", 2**21)
    kept = memo.Memo(memo.Cache(torch.device("cpu"), 600), "a visitor")
    for key, size in (("used", 2**20), ("unused", 2**20), ("too large", 2**22), ("new", 2**20)):
        kept.put(key, True, size)
        kept.get("used")
    assert [key for key in ("used", "unused", "too large", "new") if kept.get(key)] == [
        "used",
        "new",
    ]
    brief = memo.Memo(memo.Cache(torch.device("cpu"), 0), "a visitor")
    brief.put("key", True)
    assert brief.get("key") is None
