"""The plain HTTP API."""

import asyncio
import errno
import io
import json
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

import styleforge
from styleforge import paths, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.media.writing import encode_image
from styleforge.runtime.devices import device_name
from styleforge.styles.store import style_file
from styleforge.web import rest, service
from styleforge.web.actions import Actions
from styleforge.web.hosting.runner import Runner


@pytest.fixture
def actions(uploads, device):
    runner = Runner(device)
    runner.limits = replace(runner.limits, upload_mb=1, pictures_each=1)
    return Actions(runner)


@pytest.fixture
def client(actions):
    return TestClient(Starlette(routes=rest.routes(actions)))


@pytest.fixture
def post(client, photo_file):
    """post(**fields) sends the photo and "kiss" unless told otherwise. A tuple is a file."""

    def send(**fields):
        fields = {"image": ("photo.png", photo_file.read_bytes()), "style": "kiss"} | fields
        parts = {
            k: v if isinstance(v, tuple) else (None, v) for k, v in fields.items() if v is not None
        }
        return client.post("/v1/stylize", files=parts)

    return send


def picture(answer):
    assert answer.status_code == 200, answer.text
    return read_image(io.BytesIO(answer.content))


def test_the_manuals_example_runs(server, root, photo, tmp_path):
    (example,) = re.findall(r"```sh\n(.*?)```", (root / "docs/http.md").read_text("utf-8"), re.S)
    photo(70, 45).save(file := tmp_path / "photo.jpg")
    fabric = shutil.copy(paths.painting("signac"), tmp_path / "fabric.jpg")
    script = example.replace("http://127.0.0.1:7860", server)
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, check=True)
    decoded = read_image(file)
    assert read_image(tmp_path / "painted.png") == stylize(decoded, "kiss")
    woven = io.BytesIO(encode_image(stylize(decoded, fabric, boldness=0.3), "woven.jpg"))
    assert psnr(to_batch(read_image(tmp_path / "woven.jpg")), to_batch(read_image(woven))) > 35
    assert "kiss" in [each["name"] for each in json.loads(done.stdout)]


def test_a_wrong_route_or_method_gets_an_error_of_the_same_form(server):
    unknown, unposted = httpx.get(f"{server}/v1/stylise"), httpx.get(f"{server}/v1/stylize")
    assert (unknown.status_code, unposted.status_code) == (404, 405)
    assert unposted.headers["Allow"] == "POST"
    assert unknown.json() == unposted.json()
    assert "POST /v1/stylize" in unknown.json()["error"]


def test_it_answers_with_the_librarys_picture_and_keeps_nothing(post, photo_file, uploads, device):
    answer = post()
    assert picture(answer) == stylize(photo_file, "kiss", device=device)
    assert answer.headers["Content-Type"] == "image/png"
    assert answer.headers["Content-Disposition"] == 'inline; filename="photo-kiss.png"'
    report = json.loads(answer.headers["StyleForge-Report"])
    assert (report["device"], report["spreads"][report["backend"]]["runs"]) == (
        device_name(device),
        1,
    )
    assert list(uploads.iterdir()) == []


def test_the_controls_and_a_blend(post, photo_file, tmp_path):
    Image.linear_gradient("L").save(mask := tmp_path / "mask.png")
    options = {
        "strength": 0.8,
        "stroke": "auto",
        "keep_colors": True,
        "boldness": 0,
        "max_side": 40,
    }
    texts = {name: str(value).lower() for name, value in options.items()}
    answer = post(
        style="kiss:3,scream", mask=("photo.png", mask.read_bytes()), network="steady", **texts
    )
    assert picture(answer) == stylize(
        photo_file, "kiss:3,scream", mask=mask, network="steady", **options
    )


@pytest.mark.parametrize("format", ["jpeg", "JPG"])
def test_a_jpeg(post, format):
    answer = post(format=format)
    assert answer.headers["Content-Type"] == "image/jpeg"
    assert Image.open(io.BytesIO(answer.content)).format == "JPEG"


@pytest.mark.parametrize(("max_side", "width"), [(None, 1024), ("", 1024), ("0", 1100)])
def test_max_side_is_1024_unless_changed(post, photo, max_side, width):
    wide = "wide.png", encode_image(photo(1100, 9), "wide.png")
    assert picture(post(image=wide, max_side=max_side)).width == width


def test_a_field_may_stand_in_the_query_but_not_twice(client, photo_file):
    files = {"image": photo_file.read_bytes(), "mask": ("", b"")}
    assert picture(client.post("/v1/stylize?style=kiss", files=files)).size == (70, 45)
    twice = client.post("/v1/stylize?style=kiss", files=files, data={"style": "scream"})
    assert (twice.status_code, twice.json()) == (400, {"error": "The field style is given twice."})


@pytest.mark.parametrize(
    "name", ["../../été 写真.png", "..", "a" * 500 + "." + "b" * 500, "写" * 200]
)
def test_any_file_name_will_do(post, photo_file, name):
    assert picture(post(image=(name, photo_file.read_bytes()))).size == (70, 45)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"image": None}, "Send a photo in a multipart form"),
        ({"image": "photo.png"}, "image must be a file"),
        ({"image": ("diary.txt", b"Dear diary")}, "Cannot read diary.txt"),
        ({"image": ("a.png", b"")}, "it is empty"),
        ({"style": None}, "Give a style"),
        ({"style": "kis"}, "did you mean kiss?"),
        ({"style": str(style_file(paths.MODELS, "kiss"))}, "There is no style"),
        ({"style": ("a.png", b"a")}, "send a picture as style_image"),
        ({"style_image": ("b.png", b"b")}, "Cannot read b.png"),
        ({"strenght": "1"}, "There is no field 'strenght'"),
        ({"strength": "7"}, "strength must be a number from 0 to 1"),
        ({"strength": "nan"}, "strength must be a number from 0 to 1"),
        ({"stroke": "big"}, "stroke must be a number or auto, not 'big'"),
        ({"sharp": "very"}, "sharp must be true or false"),
        ({"max_side": "1.5"}, "max_side must be a whole number"),
        ({"max_side": "-3"}, "max_side must be"),
        ({"format": "gif"}, "format must be png or jpeg"),
        ({"network": "vgg"}, "no network 'vgg'"),
        ({"backend": "jax"}, "jax"),
    ],
)
def test_a_mistake_is_a_400(post, fields, message):
    answer = post(**fields)
    assert answer.status_code == 400
    assert message in answer.json()["error"]


@pytest.mark.parametrize(
    "kind",
    ["application/x-www-form-urlencoded", "multipart/form-data", "multipart/form-data; boundary=x"],
)
def test_a_body_that_is_no_form_is_a_400(client, kind):
    answer = client.post("/v1/stylize", content=b'{"style": 1}', headers={"Content-Type": kind})
    assert answer.status_code == 400
    assert "form" in answer.json()["error"]


def test_too_many_bytes_are_a_413_whether_stated_or_not(post, client):
    head = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    chunks = iter([head, *[bytes(2**20)] * 5])
    kind = {"Content-Type": "multipart/form-data; boundary=x"}
    for answer in (
        post(image=("a.png", bytes(2**20 + 1))),
        post(image=("a.png", bytes(5 * 2**20))),
        client.post("/v1/stylize", content=chunks, headers=kind),
    ):
        assert answer.status_code == 413
        assert "1 MB" in answer.json()["error"]


def test_a_caller_who_gives_up_leaves_the_queue(client, actions, photo_file, uploads):
    files = {"image": photo_file.read_bytes()}
    sent = httpx.Request("POST", "http://server/v1/stylize", files=files)
    headers = [(name.lower(), value) for name, value in sent.headers.raw]
    scope = {"type": "http", "method": "POST", "path": sent.url.path, "headers": headers}
    messages = iter([{"type": "http.request", "body": sent.read()}, {"type": "http.disconnect"}])

    async def receive():
        return next(messages)

    async def send(message):
        pass

    call = client.app(scope | {"query_string": b"style=kiss", "client": ("a", 1)}, receive, send)
    actions.pictures.submit("another", (done := threading.Event()).wait)
    try:
        with ThreadPoolExecutor(1) as pool:  # Playwright may have an event loop on this thread.
            pool.submit(asyncio.run, asyncio.wait_for(call, 60)).result()
        following = actions.pictures.submit("a", lambda: list(uploads.iterdir()))
    finally:
        done.set()
    assert following.result() == []


def test_an_address_has_one_share_for_the_page_and_the_api(post, client, actions):
    painting = actions.pictures.submit("testclient", (done := threading.Event()).wait)
    try:
        refused, health = post(), client.get("/healthz")
    finally:
        done.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert "at a time from one address" in refused.json()["error"]
    assert health.json()["version"] == styleforge.__version__
    assert painting.result()


@pytest.mark.parametrize(
    ("error", "status"),
    [(MemoryError(), 503), (OSError(errno.ENOSPC, "No space"), 503), (KeyError("secret"), 500)],
)
def test_the_servers_own_failure_is_json_too(post, monkeypatch, error, status):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(service, "publish", fail)
    answer = post()
    assert answer.status_code == status
    assert answer.json()["error"].startswith("The server")
