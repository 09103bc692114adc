"""A public Space on a CPU or on a dedicated GPU, tested from outside."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from PIL import Image

from styleforge import paths
from styleforge.runtime.devices import choose_device
from styleforge.styles.store import style_file
from styleforge.web.hosting.guard import MAX_MESSAGE_BYTES
from styleforge.web.hosting.limits import limits_for
from styleforge.web.server import MAX_WAITING
from tests.clips import write_clip
from tools.hosting.load import run_load
from tools.hosting.server import SPACE, serving
from tools.hosting.visitor import Refused, Visitor

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("public server")]

LIMITS = limits_for(choose_device(None), is_public=True)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    script = Path(__file__).with_name("as_space.py")
    with serving(tmp_path_factory.mktemp("space"), SPACE, script=script) as server:
        yield server


@pytest.fixture
def visitor(space):
    return Visitor(space.url)


def test_gradio_takes_it_for_a_space(visitor):
    assert visitor.http.get("/config").json()["space_id"] == SPACE["SPACE_ID"]


def test_the_page_states_the_limits_and_offers_no_more(visitor):
    text = " ".join(str(each.get("value")) for each in visitor.parts.values())
    for words in (
        "50 MB and 64 megapixels",
        f"up to {LIMITS.side} px",
        "after 60 minutes",
        f"{LIMITS.clip_seconds} seconds and {LIMITS.job_megapixels} megapixels",
        f"Up to {LIMITS.photos} photos",
    ):
        assert words in text
    parts = {each.get("elem_id"): each for each in visitor.parts.values()}
    assert parts["size"]["choices"][-1][1] == LIMITS.side
    assert parts["steps"]["maximum"] == LIMITS.steps


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        ((9000, 7200), {}, "more than 64 megapixels"),
        ((5000, 8), {"max_side": None}, f"at 5000 px, and this server's limit is {LIMITS.side}"),
        ((5000, 8), {"max_side": 5000, "strength": 0, "stroke": 4}, "at 5000 px"),
        ((1000, 8), {"stroke": 0.1}, "at 10000 px"),
        ((8, 8), {"style": "kiss," * 500}, "up to 2000 characters"),
    ],
)
def test_too_much_is_refused(visitor, tmp_path, size, options, message):
    Image.new("1", size).save(tmp_path / "a.png")
    with pytest.raises(Refused, match=message):
        visitor.call(
            "stylize", **{"image": visitor.upload(tmp_path / "a.png"), "style": "kiss", **options}
        )


def test_too_many_bytes_are_refused_and_not_kept(visitor, space, tmp_path):
    (tmp_path / "big").write_bytes(bytes(51 * 2**20))
    before, _ = space.disk()
    with pytest.raises(Refused, match=r"413.*exceeded maximum"):
        visitor.upload(tmp_path / "big")
    assert space.disk()[0] < before + 2**20
    with pytest.raises(Refused, match="413"):
        visitor.call("stylize", style="x" * MAX_MESSAGE_BYTES)


def test_a_long_or_heavy_clip_is_refused_before_any_progress(visitor, tmp_path):
    def first_report(size, frames, ms_each, stroke=0.5):
        times = [ms_each * index for index in range(frames + 1)]
        clip = write_clip(tmp_path / "a.mp4", [Image.new("RGB", size)] * frames, times)
        next(visitor.job("film_status", clip=visitor.upload(clip), stroke=stroke))

    with pytest.raises(Refused, match=f"longer than {LIMITS.clip_seconds} seconds"):
        first_report((32, 32), 4, 10_000)
    with pytest.raises(Refused, match=f"frames of a.mp4 come to .* is {LIMITS.job_megapixels}"):
        first_report((1024, 1024), LIMITS.job_megapixels // 4, 20)
    with pytest.raises(Refused, match=r"frames of a\.mp4 come to"):  # Both passes count.
        first_report((1024, 1024), LIMITS.job_megapixels * 2 // 3, 20, stroke=1.1)


def test_a_long_animation_is_refused_too(visitor, tmp_path):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second], duration=90_000)
    with pytest.raises(Refused, match=f"longer than {LIMITS.clip_seconds} seconds"):
        next(visitor.job("film_status", clip=visitor.upload(tmp_path / "a.gif")))


def test_the_server_outlives_a_write_error(visitor, space, photo_file, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 128, 128, 3), np.uint8)
    clip = visitor.upload(write_clip(tmp_path / "a.mp4", noise))
    before = space.process.rlimit(psutil.RLIMIT_FSIZE)
    space.process.rlimit(psutil.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        with pytest.raises(Refused, match="file too large"):
            list(visitor.job("film_status", clip=clip, strength=0))
    finally:
        space.process.rlimit(psutil.RLIMIT_FSIZE, before)
    assert visitor.call("stylize", image=visitor.upload(photo_file), style="kiss")[1]["width"] == 70


def test_too_many_photos_or_steps_are_refused(visitor, photo_file):
    with pytest.raises(Refused, match=f"Add 1 to {LIMITS.photos} photos"):
        next(visitor.job("many_status", many=[visitor.upload(photo_file)] * (LIMITS.photos + 1)))
    with pytest.raises(Refused, match=f"greater than maximum value {LIMITS.steps}"):
        next(visitor.job("lesson_status", steps=LIMITS.steps + 10))


def test_no_file_of_the_servers_can_be_named(visitor, space, photo_file):
    marked = {"path": str(photo_file), "meta": {"_type": "gradio.FileData"}}
    for image in (marked, {"path": str(photo_file)}):
        with pytest.raises(Refused, match="not uploaded to this server"):
            visitor.call("stylize", image=image, style="kiss")
        with pytest.raises(Refused, match="not uploaded to this server"):
            visitor.choose_photo(image)
        with pytest.raises(Refused, match="not uploaded to this server"):
            list(visitor.job("timer", new_mask=image))
    with pytest.raises(Refused, match="fetches no URLs"):
        visitor.call("stylize", image=marked | {"path": f"{space.url}/favicon.ico"}, style="kiss")
    uploaded = visitor.upload(style_file(paths.MODELS, "kiss"))["path"]
    with pytest.raises(Refused, match="There is no style"):
        visitor.call("stylize", image=visitor.upload(photo_file), style=uploaded)


def test_a_visitors_pictures_cannot_be_listed_or_guessed(visitor, space, photo_file):
    request = {"image": visitor.upload(photo_file), "style": "kiss"}
    first, second = (Path(visitor.call("stylize", **request)[0]["path"]) for _ in range(2))
    assert first.parent != second.parent
    for path in (first.parent, first.parent.parent, space.folder / "log"):
        assert Visitor(space.url).http.get(f"/gradio_api/file={path}").status_code == 403
    assert visitor.http.get("/monitoring").status_code == 403


def test_a_checkpoint_is_its_visitors_alone_and_they_may_have_three(
    visitor, space, checkpoint, photo_file
):
    def add():
        return visitor.trigger("add_style", "upload", add_style=visitor.upload(checkpoint))

    assert [add()["styles"]["value"] for _ in range(3)] == ["candy", "candy 2", "candy 3"]
    with pytest.raises(Refused, match="holds 3 checkpoints"):
        add()
    other = Visitor(space.url)
    with pytest.raises(Refused, match="There is no style 'candy'"):
        other.call("stylize", image=other.upload(photo_file), style="candy")
    with pytest.raises(Refused, match=r"'candy' .* is not in the list"):
        next(other.job("many_status", many=[other.upload(photo_file)], styles="candy"))


def test_a_photo_is_painted_while_a_clip_is(visitor, space, photo, photo_file, tmp_path):
    frames, size = (900, (256, 144)) if torch.cuda.is_available() else (150, (128, 72))
    times = [16 * index for index in range(frames + 1)]
    clip = write_clip(tmp_path / "a.mp4", [photo(*size)] * frames, times)
    reports, ended = visitor.job("film_status", clip=visitor.upload(clip)), threading.Event()
    next(each for each in reports if "Painted" in each["film_status"])
    threading.Thread(target=lambda: (list(reports), ended.set())).start()
    other = Visitor(space.url)
    _, report = other.call("stylize", image=other.upload(photo_file), style="kiss")
    assert (report["width"], ended.is_set()) == (70, False)
    assert ended.wait(300)


@pytest.mark.cxx
def test_each_of_many_visitors_gets_their_own_answer(space, tmp_path):
    found = run_load(space, clients=8, requests=50, max_side=96, folder=tmp_path)
    assert (found["wrong"], len(found["kinds"])) == ([], 6)


def test_a_full_queue_turns_the_next_away(visitor, photo, tmp_path):
    photo(384, 384).save(tmp_path / "a.png")
    (event,) = (each["id"] for each in visitor.events if each["api_name"] == "stylize")
    body = {"data": [visitor.upload(tmp_path / "a.png"), "kiss"], "fn_index": event}

    def join(number):
        session = {"session_hash": visitor.session}
        return visitor.http.post("/gradio_api/queue/join", json=body | session)

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(join, range(3 * MAX_WAITING)))
    assert {each.status_code for each in answers} == {200, 503}
    assert "Queue is full" in next(each.text for each in answers if each.is_error)
