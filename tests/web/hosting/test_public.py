"""A public Space on a CPU or on a dedicated GPU, tested from outside."""

import re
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
from styleforge.web.hosting.jobs import MAX_PLACES
from styleforge.web.hosting.limits import limits_for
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
    text = " ".join(visitor.http.get("/config").json()["components"][0]["props"]["value"].split())
    for words in (
        "50 MB and 64 megapixels",
        f"up to {LIMITS.side} px",
        "after 60 minutes",
        f"{LIMITS.clip_seconds} seconds and {LIMITS.job_megapixels} megapixels",
        f"Up to {LIMITS.photos} photos",
    ):
        assert words in text
    assert re.findall(r'<option value="(\d+)"', text)[-1] == str(LIMITS.side)
    assert f'name="steps" min="10" max="{LIMITS.steps}"' in text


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


@pytest.mark.parametrize(
    ("size", "fields", "message"),
    [
        ((9000, 7200), {}, "more than 64 megapixels"),
        ((5000, 8), {"max_side": 0}, f"this server's limit is {LIMITS.side}"),
    ],
)
def test_plain_http_has_the_same_limits(visitor, tmp_path, size, fields, message):
    Image.new("1", size).save(tmp_path / "a.png")
    answer = visitor.stylize(image=tmp_path / "a.png", style="kiss", **fields)
    assert answer.status_code == 413
    assert message in answer.json()["error"]


def test_plain_http_takes_a_file_up_to_the_limit_and_no_more(visitor, photo_file):
    for megabytes, status in ((9, 200), (51, 413)):
        with photo_file.open("ab") as file:
            file.truncate(megabytes * 2**20)
        answer = visitor.stylize(image=photo_file, style="kiss")
        assert answer.status_code == status
    assert "image is larger than 50 MB" in answer.json()["error"]


def test_a_long_or_heavy_clip_is_refused_before_any_progress(visitor, tmp_path):
    def first_report(size, frames, ms_each, stroke=0.5):
        times = [ms_each * index for index in range(frames + 1)]
        clip = write_clip(tmp_path / "a.mp4", [Image.new("RGB", size)] * frames, times)
        visitor.start("video", clip=visitor.upload(clip), controls={"stroke": stroke})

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
        visitor.start("video", clip=visitor.upload(tmp_path / "a.gif"))


def test_the_server_outlives_a_write_error(visitor, space, photo_file, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (40, 128, 128, 3), np.uint8)
    clip = visitor.upload(write_clip(tmp_path / "a.mp4", noise))
    before = space.process.rlimit(psutil.RLIMIT_FSIZE)
    space.process.rlimit(psutil.RLIMIT_FSIZE, (50_000, before[1]))
    try:
        with pytest.raises(Refused, match="file too large"):
            visitor.job("video", clip=clip, controls={"strength": 0})
    finally:
        space.process.rlimit(psutil.RLIMIT_FSIZE, before)
    assert visitor.call("stylize", image=visitor.upload(photo_file), style="kiss")[1]["width"] == 70


def test_too_many_photos_or_steps_are_refused(visitor, photo_file):
    file = visitor.upload(photo_file)
    with pytest.raises(Refused, match=f"Add 1 to {LIMITS.photos} photos"):
        visitor.start("many", photos=[file] * (LIMITS.photos + 1))
    with pytest.raises(Refused, match=f"up to {LIMITS.steps} steps"):
        visitor.start("learn", photo=file, picture=file, style=file, steps=LIMITS.steps + 10)


def test_no_file_of_the_servers_can_be_named(visitor, space, photo_file):
    marked = {"path": str(photo_file), "meta": {"_type": "gradio.FileData"}}
    for image in (marked, {"path": str(photo_file)}):
        with pytest.raises(Refused, match="not uploaded to this server"):
            visitor.call("stylize", image=image, style="kiss")
        for form in ({"photo": image}, {"mask": image}, {"style": image}):
            with pytest.raises(Refused, match="does not have"):
                visitor.ask("paint", **{"photo": "cat", **form})
    with pytest.raises(Refused, match="fetches no URLs"):
        visitor.call("stylize", image=marked | {"path": f"{space.url}/favicon.ico"}, style="kiss")
    uploaded = visitor.upload(style_file(paths.MODELS, "kiss"))["path"]
    with pytest.raises(Refused, match="There is no style"):
        visitor.call("stylize", image=visitor.upload(photo_file), style=uploaded)
    with pytest.raises(Refused, match="There is no style"):
        visitor.ask("paint", photo="cat", style=uploaded)


def test_a_visitors_pictures_cannot_be_listed_or_guessed(visitor, space, photo_file):
    request = {"image": visitor.upload(photo_file), "style": "kiss"}
    first, second = (Path(visitor.call("stylize", **request)[0]["path"]) for _ in range(2))
    assert first.parent != second.parent
    for path in (first.parent, first.parent.parent, space.folder / "log"):
        assert Visitor(space.url).http.get(f"/gradio_api/file={path}").status_code == 403
    assert visitor.http.get("/monitoring").status_code == 403


def test_a_checkpoint_is_its_visitors_alone_and_a_job_may_have_three(
    visitor, space, checkpoint, photo_file
):
    own, photo = visitor.add_style(checkpoint), visitor.upload(photo_file)
    assert visitor.ask("paint", photo=photo, style=own)["pictures"][1].endswith("candy.jpg")
    assert visitor.job("sheet", photo=photo, own=[own] * 3)["downloads"]
    with pytest.raises(Refused, match="holds 3 checkpoints"):
        visitor.job("sheet", photo=photo, own=[own] * 4)
    other = Visitor(space.url)
    with pytest.raises(Refused, match="There is no style 'candy'"):
        other.call("stylize", image=other.upload(photo_file), style="candy")
    with pytest.raises(Refused, match="There is no style 'candy'"):
        other.start("many", photos=[other.upload(photo_file)], style="candy")


@pytest.fixture
def start_clip(photo, tmp_path):
    """start_clip(visitor) starts a clip that is long enough to be cancelled after the test."""
    frames, size = (900, (640, 360)) if torch.cuda.is_available() else (800, (256, 144))
    times = [16 * index for index in range(frames + 1)]
    clip, started = write_clip(tmp_path / "a.mp4", [photo(*size)] * frames, times), []

    def start(visitor):
        started.append((visitor, visitor.start("video", clip=visitor.upload(clip))))
        return started[-1][1]

    yield start
    for visitor, token in started:
        visitor.report(token, cancel=True)
    for visitor, token in started:
        list(visitor.reports(token))


def test_a_photo_is_painted_while_long_jobs_have_all_their_places(space, start_clip, photo_file):
    with pytest.raises(Refused, match="The queue is full of long jobs"):
        for _ in range(2 * MAX_PLACES):
            last = start_clip(Visitor(space.url))
    other = Visitor(space.url)
    _, report = other.call("stylize", image=other.upload(photo_file), style="kiss")
    assert report["width"] == 70
    assert other.ask("paint", photo=other.upload(photo_file))["downloads"]
    assert "Waiting for a turn" in other.report(last)["status"]


def test_a_client_cannot_choose_its_address(space, visitor, start_clip):
    def claiming(forwarded, address):
        return Visitor(space.url, address, **{"X-Forwarded-For": forwarded})

    # One connects directly. For the other, this test stands in for the Space's proxies.
    for forged in (
        lambda number: claiming(f"192.0.2.{number}", visitor.address),
        lambda number: claiming(f"192.0.2.{number}, 198.51.100.1, 10.0.0.7", "127.0.0.1"),
    ):
        for number in range(LIMITS.jobs_each):
            start_clip(forged(number))
        with pytest.raises(Refused, match="2 long jobs at a time from one address"):
            start_clip(forged(99))
    start_clip(claiming("198.51.100.2, 10.0.0.7", "127.0.0.1"))


@pytest.mark.cxx
def test_each_of_many_visitors_gets_their_own_answer_during_a_flood(space, tmp_path):
    found = run_load(space, clients=8, requests=50, max_side=96, folder=tmp_path)
    assert (found["wrong"], len(found["kinds"])) == ([], 6)
    outcomes = {f"{kind} {how}" for kind in ("clips", "photos") for how in ("taken", "refused")}
    assert found["flood"].keys() == outcomes
