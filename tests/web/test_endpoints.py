import json
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import ExifTags, Image

from styleforge import paths, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.media.writing import encode_image
from styleforge.runtime.devices import choose_device, device_name
from styleforge.styles.store import style_file


@pytest.fixture(scope="module")
def client(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downloads")
    return Client(server, verbose=False, analytics_enabled=False, download_files=folder)


def test_only_two_endpoints_are_open_and_they_require_only_the_image(client):
    endpoints = client.view_api(return_format="dict")["named_endpoints"]
    assert set(endpoints) == {"/stylize", "/compare"}
    for endpoint in endpoints.values():
        needed = [
            p["parameter_name"] for p in endpoint["parameters"] if not p["parameter_has_default"]
        ]
        assert needed == ["image"]
    visibilities = [event["api_visibility"] for event in client.config["dependencies"]]
    assert [each for each in visibilities if each != "private"] == ["public", "public"]


def test_stylize_returns_the_librarys_picture_of_the_original_bytes(client, tmp_path):
    upload = tmp_path / "16 bit.png"
    Image.fromarray(np.arange(0, 60000, 50, dtype=np.uint16).reshape(30, 40)).save(upload)
    file, report = client.predict(image=handle_file(upload), style="kiss", api_name="/stylize")
    assert Path(file).name == "16-bit-kiss.png"
    assert np.array_equal(read_image(file), stylize(upload, "kiss"))
    released = {"decode", "wait", "prepare", "upload", "network", "download", "finish", "encode"}
    assert set(report["stages_ms"]) == released
    assert report["total_ms"] == pytest.approx(sum(report["stages_ms"].values()), abs=0.01)
    assert list(report["timings"]) == [report["backend"]]


@pytest.mark.parametrize(("style", "share"), [(None, 0), ("style_image:3,kiss", 1)])
def test_a_style_image_is_a_style_alone_or_in_a_blend(client, photo_file, style, share):
    picture = paths.painting("signac")
    request = {"image": handle_file(photo_file), "style_image": handle_file(picture)}
    file, _ = client.predict(**request, style=style, api_name="/stylize")
    expected = stylize(photo_file, {picture: 3, "kiss": share})
    assert psnr(to_batch(read_image(file)), to_batch(expected)) > 40


def test_a_style_is_needed_and_a_style_image_is_never_ignored(client, photo_file, root):
    photo = handle_file(photo_file)
    for more, message in (
        ({}, "Give a style, or a picture"),
        ({"style": "kiss", "style_image": photo}, "Leave out style"),
        ({"style": str(photo_file)}, "There is no style"),
        ({"style_image": handle_file(root / "LICENSE")}, "Cannot read LICENSE"),
    ):
        with pytest.raises(AppError, match=message):
            client.predict(image=photo, **more, api_name="/stylize")


def test_the_format_can_be_jpeg(client, photo_file):
    request = {"image": handle_file(photo_file), "style": "kiss", "format": "jpeg"}
    file, _ = client.predict(**request, api_name="/stylize")
    assert Path(file).name == "photo-kiss.jpg"
    assert Path(file).read_bytes() == encode_image(stylize(photo_file, "kiss"), "a.jpg")


def test_the_controls_and_a_blend_give_the_librarys_picture(client, photo_file, tmp_path):
    Image.linear_gradient("L").save(mask := tmp_path / "mask.png")
    options = {"strength": 0.8, "stroke": 1.5, "keep_colors": True, "invert_mask": True}
    file, report = client.predict(
        image=handle_file(photo_file),
        style="kiss:3,scream",
        mask=handle_file(mask),
        **options,
        api_name="/stylize",
    )
    assert read_image(file) == stylize(photo_file, {"kiss": 3, "scream": 1}, mask=mask, **options)
    assert report["style"] == "kiss:0.75,scream:0.25"


def test_an_automatic_stroke_that_stays_sharp(client, photo, tmp_path):
    photo(1280, 20).save(wide := tmp_path / "wide.png")
    options = {"stroke": "auto", "sharp": True}
    file, _ = client.predict(handle_file(wide), "kiss", None, **options, api_name="/stylize")
    assert read_image(file) == stylize(wide, "kiss", **options)


def test_a_name_that_begins_with_a_dot_and_the_metadata(client, photo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "Vincent"
    photo(40, 30).save(tmp_path / ".jpg", "JPEG", dpi=(300, 300), exif=exif)
    file, _ = client.predict(
        handle_file(tmp_path / ".jpg"), "kiss", 20, keep_metadata=True, api_name="/stylize"
    )
    with Image.open(file) as result:
        assert result.info["dpi"] == pytest.approx((150, 150), abs=0.1)
        assert result.getexif()[ExifTags.Base.Artist] == "Vincent"


def test_the_network_is_a_choice(client, photo_file, network):
    file, report = client.predict(
        image=handle_file(photo_file), style="kiss,scream", network=network, api_name="/stylize"
    )
    assert read_image(file) == stylize(photo_file, "kiss,scream", network=network)
    assert report["network"] == network


def test_plain_http_with_only_the_first_four_arguments(server, photo_file):
    def post(route, data, kind):
        request = urllib.request.Request(
            f"{server}/gradio_api/{route}", data, {"Content-Type": kind}
        )
        return json.load(urllib.request.urlopen(request))

    head = b'--cut\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n'
    form = head + photo_file.read_bytes() + b"\r\n--cut--\r\n"
    (path,) = post("upload", form, "multipart/form-data; boundary=cut")
    data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "kiss", 40, "auto"]
    event = post("call/stylize", json.dumps({"data": data}).encode(), "application/json")
    with urllib.request.urlopen(f"{server}/gradio_api/call/stylize/{event['event_id']}") as answer:
        assert b'"width": 40' in answer.read()


@pytest.mark.parametrize(("options", "width"), [({}, 1024), ({"max_side": None}, 1100)])
def test_max_side_is_1024_unless_changed(client, photo, tmp_path, options, width):
    photo(1100, 20).save(tmp_path / "wide.png")
    upload = handle_file(tmp_path / "wide.png")
    file, report = client.predict(image=upload, style="kiss", api_name="/stylize", **options)
    assert read_image(file).width == report["width"] == width


def test_compare_returns_only_what_ran(client, photo_file):
    stock, fused, report = client.predict(
        image=handle_file(photo_file), style="kiss", backend="torch", api_name="/compare"
    )
    assert read_image(stock).size == (70, 45)
    assert fused is None
    assert (report["backend"], report["psnr"], report["speedups"]) == ("torch", None, {})


@pytest.mark.slow
@pytest.mark.cxx
def test_compare_answers_with_the_fused_backend(client):
    bridge = paths.PHOTOS / "bridge.jpg"
    _, fused, report = client.predict(image=handle_file(bridge), style="kiss", api_name="/compare")
    assert (report["backend"], report["device"]) == ("fused", device_name(choose_device(None)))
    assert set(report["speedups"]) == {
        "torch",
        "torch-fp16" if torch.cuda.is_available() else "torch",
    }
    assert report["psnr"] >= 45
    decoded = read_image(bridge)  # A server decodes with Pillow, where the library might not.
    assert np.array_equal(
        read_image(fused), stylize(decoded, "kiss", backend="fused", max_side=1024)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": handle_file(paths.STYLE_LIST)}, "Cannot read styles.json: it is not a picture"),
        ({"style": str(style_file(paths.MODELS, "kiss"))}, "There is no style"),
        ({"style": "<b>x</b>"}, "There is no style '&lt;b&gt;x"),
        ({"style": f"kiss,{style_file(paths.MODELS, 'scream')}"}, "There is no style"),
        ({"strength": 7}, "strength must be a number from 0 to 1"),
        ({"stroke": "big"}, "stroke must be a number of 0.1 or more, or 'auto'"),
        ({"boldness": -1}, "boldness must be a number from 0 to 1"),
        ({"max_side": -3}, "max_side must be"),
        ({"max_side": "abc"}, "max_side must be a whole number, not 'abc'"),
        ({"keep_colors": "false"}, "keep_colors must be true or false"),
        ({"mask": "<b>.png"}, "mask must be an uploaded file, not '&lt;b&gt;.png'"),
    ],
)
def test_bad_input_gets_its_own_message(client, photo_file, options, message):
    arguments = {"image": handle_file(photo_file), "style": "kiss", **options}
    with pytest.raises(AppError, match=message):
        client.predict(**arguments, api_name="/stylize")
