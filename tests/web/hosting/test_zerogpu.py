"""The real `spaces` and its forked workers, against a mock of its scheduler.

With a GPU the workers use it, and without one they paint on the CPU.
"""

import io
import json
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image

from styleforge import networks, paths, sheet, stylize
from styleforge.engine.registry import painting_launches
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.pipeline.clip import paint_video
from styleforge.pipeline.controls import Controls
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.pipeline.launches import layer_swap_launches
from styleforge.runtime import cache
from styleforge.styles.store import bundled_styles
from tests.clips import read_clip, write_clip
from tools.hosting.visitor import Refused, Visitor

pytestmark = [pytest.mark.slow, pytest.mark.nvrtc, pytest.mark.cxx]

ARCH = 90
"""The architecture that `spaces` makes torch report, unless it knows the machine's card."""


@pytest.fixture
def visitor(space):
    return Visitor(space.url, **{"X-IP-Token": "e30.e30.visitor"})


def agree(data, expected):
    return psnr(to_batch(read_image(io.BytesIO(data))), to_batch(expected)) > 45


def test_start_up_reports_in_and_compiles_all_that_painting_and_compare_need(
    space, space_cache, scheduler, monkeypatch
):
    monkeypatch.setenv("STYLEFORGE_CACHE", str(space_cache))
    assert scheduler.has_started
    needed = painting_launches(ARCH) + layer_swap_launches(ARCH)
    assert all(cache.lookup(launch.kernel, ARCH) for launch in needed)


def compare_on_the_page(visitor, file, network):
    """Returns the chart."""
    return visitor.ask("compare", photo=visitor.upload(file), network=network, size=4096)["status"]


def test_compare_shows_the_layer_swap_in_one_allocation(visitor, allocations, photo_file):
    assert "PyTorch fp16 + fuse()" in compare_on_the_page(visitor, photo_file, "classic")
    assert [each.failed for each in allocations()] == [False]


@pytest.mark.gpu
@pytest.mark.parametrize("network", networks.NAMES)
def test_a_fresh_worker_compiles_nothing_for_the_layer_swap(
    visitor, allocations, scheduler, photo, tmp_path, network
):
    """`allocations` checks the cache. The sizes have every vector width, in one pass and in two."""
    scheduler.end_workers()
    sizes = [(1, 1), (45, 33), (70, 45), (84, 57), (120, 96), (1001, 777), (1002, 777), (1004, 777)]
    for size in [*sizes, (1920, 1080), (4096, 3)]:
        photo(*size).save(file := tmp_path / "photo.png")
        assert "PyTorch fp16 + fuse()" in compare_on_the_page(visitor, file, network)
    assert allocations()[0].is_fresh
    assert not any(each.failed for each in allocations())


def test_the_largest_compare_fits_the_quota_of_a_visitor_who_is_not_signed_in(
    visitor, allocations, scheduler, tmp_path
):
    scheduler.quota = 12
    Image.new("RGB", (4096, 4096)).save(tmp_path / "large.png")
    with pytest.raises(Refused, match=r"\([4-7]\ds requested"):
        compare_on_the_page(visitor, tmp_path / "large.png", "steady")


def test_a_photo_is_one_short_allocation_on_the_visitors_quota(
    visitor, allocations, scheduler, photo_file
):
    scheduler.end_workers()
    for network in ("classic", "steady"):
        file, report = visitor.call(
            "stylize", image=visitor.upload(photo_file), style="kiss,scream", network=network
        )
        assert agree(
            visitor.download(file["url"]), stylize(photo_file, "kiss,scream", network=network)
        )
        assert report["backend"] == "fused"
        assert report["engine"] in (("mma", "portable") if torch.cuda.is_available() else ("cpu",))
    assert [each.is_fresh for each in allocations()] == [True, False]
    assert all(each.asked <= 15 and each.token == "e30.e30.visitor" for each in allocations())


def test_plain_http_spends_the_callers_quota_or_none(visitor, allocations, scheduler, photo_file):
    def backend(**fields):
        answer = visitor.stylize(image=photo_file, style="kiss", **fields)
        assert agree(answer.content, stylize(photo_file, "kiss"))
        return json.loads(answer.headers["StyleForge-Report"])["backend"]

    assert backend() == "fused"
    scheduler.quota = 0
    refused = visitor.stylize(image=photo_file, style="kiss")
    assert refused.status_code == 429
    assert re.search("not enough GPU quota.*on_cpu=true", refused.json()["error"])
    assert backend(on_cpu=True) == "fused"
    assert visitor.http.get("/healthz").json()["status"] == "ok"
    assert [(each.token, each.failed) for each in allocations()] == [("e30.e30.visitor", False)]


def test_a_larger_job_asks_for_longer(visitor, allocations, scheduler, tmp_path):
    scheduler.quota = 12
    Image.new("RGB", (4096, 3000)).save(tmp_path / "large.png")
    with pytest.raises(Refused, match=r"\([2-6]\ds requested vs. 12s left"):
        visitor.call(
            "compare", image=visitor.upload(tmp_path / "large.png"), style="kiss", max_side=4096
        )


def seconds_requested(refusal):
    return int(re.search(r"(\d+)s requested", str(refusal))[1])


def test_plain_http_asks_for_less_than_a_timed_call(visitor, allocations, scheduler, tmp_path):
    scheduler.quota = 1
    Image.new("RGB", (4096, 3000)).save(file := tmp_path / "large.png")
    once = visitor.stylize(image=file, style="kiss", max_side=4096).json()["error"]
    with pytest.raises(Refused) as timed:
        visitor.call("stylize", image=visitor.upload(file), style="kiss", max_side=4096)
    assert seconds_requested(once) < seconds_requested(timed.value)


def test_a_fine_pass_asks_for_longer(visitor, allocations, scheduler, tmp_path):
    scheduler.quota = 12
    Image.new("RGB", (4096, 3000)).save(tmp_path / "large.png")
    request = {"image": visitor.upload(tmp_path / "large.png"), "style": "kiss", "max_side": 4096}

    def asked(**controls):
        with pytest.raises(Refused, match="s requested") as refusal:
            visitor.call("compare", **request, **controls)
        return seconds_requested(refusal.value)

    assert asked(stroke=1.1) < asked(stroke=1.1, sharp=True) <= 120


def test_visitors_at_once_each_get_their_own_picture(space, allocations, photo, tmp_path):
    def paint(width):
        visitor = Visitor(space.url)
        photo(width, 40).save(file := tmp_path / f"{width}.png")
        painted, _ = visitor.call("stylize", image=visitor.upload(file), style="kiss")
        return file, visitor.download(painted["url"])

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(paint, range(50, 56)))
    assert all(agree(data, stylize(file, "kiss")) for file, data in answers)


def test_a_bad_file_costs_no_quota(visitor, allocations):
    with pytest.raises(Refused, match="it is not a picture"):
        visitor.call("stylize", image=visitor.upload(paths.STYLE_LIST), style="kiss")
    assert allocations() == []


def test_a_spent_quota_is_explained_and_the_cpu_paints(visitor, allocations, scheduler, photo_file):
    scheduler.quota = 3
    request = {"image": visitor.upload(photo_file), "style": "kiss"}
    with pytest.raises(Refused, match=r"not enough GPU quota.* 3s left.*on_cpu=True"):
        visitor.call("stylize", **request)
    file, report = visitor.call("stylize", **request, on_cpu=True)
    assert agree(visitor.download(file["url"]), stylize(photo_file, "kiss", device="cpu"))
    assert "CPU" in report["device"]
    assert allocations() == []


def test_ten_styles_and_the_controls_are_one_allocation_and_the_cap_is_explained(
    space, allocations, scheduler, photo_file
):
    scheduler.max_runs = 2
    visitor = Visitor(space.url, **{"X-IP-Token": "e30.e30.capped"})
    photo = visitor.upload(photo_file)

    def painted(**form):
        reply = visitor.ask("paint", photo=photo, **form)
        return visitor.download(reply["downloads"]["png"]), "earlier run" in reply["status"]

    for index, style in enumerate(bundled_styles()[:5:-1]):
        data, is_repeat = painted(style=style.name)
        assert agree(data, stylize(photo_file, style))
        assert is_repeat == (index > 0)
    Image.linear_gradient("L").save(mask := photo_file.with_name("mask.png"))
    controls = {"strength": 0.6, "keep_colors": True}
    data, _ = painted(style="kiss", controls=controls, mask=visitor.upload(mask))
    assert agree(data, stylize(photo_file, "kiss", **controls, mask=mask))
    assert len(allocations()) == 1
    assert not painted(afresh=True)[1]
    with pytest.raises(Refused, match=r"runs limit.*paint on the CPU instead"):
        painted(afresh=True)
    assert painted(style="scream")[1]
    assert [each.failed for each in allocations()] == [False, False]


def test_all_styles_is_one_allocation_whatever_the_strength(visitor, allocations, photo_file):
    for strength in (1, 0.5):
        made = visitor.job(
            "sheet", photo=visitor.upload(photo_file), controls={"strength": strength}
        )
        data = visitor.download(made["downloads"]["png"])
        assert agree(data, sheet(photo_file, strength=strength))
    assert [each.failed for each in allocations()] == [False]


def test_a_clip_is_one_allocation_and_the_librarys_video(visitor, allocations, photo, tmp_path):
    wide, flipped = photo(80, 48), photo(64, 48).rotate(180).point(lambda level: 255 - level)
    shots = [*(wide.crop((x, 0, x + 64, 48)) for x in range(5)), flipped, flipped]
    clip = write_clip(tmp_path / "clip.mp4", shots, sounds=["aac"])
    made = visitor.job(
        "video", clip=visitor.upload(clip), controls={"strength": 0.8, "stroke": 1.5}
    )
    (tmp_path / "got.mp4").write_bytes(visitor.download(made["downloads"]["mp4"]))
    # A GPU would round the frames otherwise than the Space's CPU, and H.264 would magnify that.
    options = PaintOptions(
        controls=Controls(strength=0.8, stroke=1.5, sharp=True), is_borrowed=True
    )
    list(paint_video(clip, tmp_path / "wanted.mp4", ImagePipeline("starry-night", options)))
    got, wanted = read_clip(tmp_path / "got.mp4"), read_clip(tmp_path / "wanted.mp4")
    assert (got.times, got.sounds) == (wanted.times, ["aac"])
    assert psnr(torch.tensor(got.pictures), torch.tensor(wanted.pictures)) > 35
    assert [each.token for each in allocations()] == ["e30.e30.visitor"]


def test_a_job_gives_its_loan_back_when_it_is_cancelled(visitor, allocations):
    token = visitor.start("sheet", photo="bridge", backend="torch")
    next(each for each in visitor.reports(token) if "Painted" in each["status"])
    visitor.report(token, cancel=True)
    list(visitor.reports(token))
    (loan,) = allocations()
    assert loan.used and not loan.failed


def test_a_job_that_is_cancelled_while_it_decodes_takes_no_loan(
    visitor, allocations, photo, tmp_path
):
    clip = write_clip(tmp_path / "clip.mp4", [photo(640, 480)] * 700)
    token = visitor.start("video", clip=visitor.upload(clip))
    next(each for each in visitor.reports(token) if "Getting ready" in each["status"])
    visitor.report(token, cancel=True)
    assert list(visitor.reports(token))[-1] == {"stopped": "Stopped."}
    assert allocations() == []


def test_no_gpu_is_borrowed_past_gradios_queue(visitor, allocations):
    form = {"photo": "cat", "blend": [["kiss", 1]]}
    assert visitor.http.post("/page/actions/paint", json=form).status_code == 400
    assert allocations() == []


def test_many_photos_are_one_allocation(visitor, allocations, photo, photo_file, tmp_path):
    photo(33, 50).save(other := tmp_path / "other.png")
    files = [visitor.upload(each) for each in (photo_file, paths.STYLE_LIST, other)]
    made = visitor.job("many", photos=files)
    assert "Cannot read styles.json" in made["status"]
    with zipfile.ZipFile(io.BytesIO(visitor.download(made["downloads"]["zip"]))) as packed:
        for file in (photo_file, other):
            assert agree(packed.read(file.name), stylize(file, "starry-night"))
    assert len(allocations()) == 1
