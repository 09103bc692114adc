"""The real `spaces` and its forked workers, against a mock of its scheduler.

With a GPU the workers use it, and without one they paint on the CPU.
"""

import io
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
    choices = {"new_photo": visitor.upload(file), "network": network, "size": 4096}
    charts = (each["race"] for each in visitor.job("race", in_view="Compare", **choices))
    return next(each for each in list(charts) if isinstance(each, str))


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
        assert agree(visitor.download(file), stylize(photo_file, "kiss,scream", network=network))
        assert report["backend"] == "fused"
    assert [each.is_fresh for each in allocations()] == [True, False]
    assert all(each.asked <= 15 and each.token == "e30.e30.visitor" for each in allocations())


def test_a_larger_job_asks_for_longer(visitor, allocations, scheduler, tmp_path):
    scheduler.quota = 12
    Image.new("RGB", (4096, 3000)).save(tmp_path / "large.png")
    with pytest.raises(Refused, match=r"\([2-6]\ds requested vs. 12s left"):
        visitor.call(
            "compare", image=visitor.upload(tmp_path / "large.png"), style="kiss", max_side=4096
        )


def test_a_fine_pass_asks_for_longer(visitor, allocations, scheduler, tmp_path):
    scheduler.quota = 12
    Image.new("RGB", (4096, 3000)).save(tmp_path / "large.png")
    request = {"image": visitor.upload(tmp_path / "large.png"), "style": "kiss", "max_side": 4096}

    def asked(**controls):
        with pytest.raises(Refused, match="s requested") as refusal:
            visitor.call("compare", **request, **controls)
        return int(re.search(r"(\d+)s requested", str(refusal.value))[1])

    assert asked(stroke=1.1) < asked(stroke=1.1, sharp=True) <= 120


def test_visitors_at_once_each_get_their_own_picture(space, allocations, photo, tmp_path):
    def paint(width):
        visitor = Visitor(space.url)
        photo(width, 40).save(file := tmp_path / f"{width}.png")
        painted, _ = visitor.call("stylize", image=visitor.upload(file), style="kiss")
        return file, visitor.download(painted)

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
    assert agree(visitor.download(file), stylize(photo_file, "kiss", device="cpu"))
    assert "CPU" in report["device"]
    assert allocations() == []


def test_ten_styles_and_the_controls_are_one_allocation_and_the_cap_is_explained(
    space, allocations, scheduler, photo_file
):
    scheduler.max_runs = 2
    visitor = Visitor(space.url, **{"X-IP-Token": "e30.e30.capped"})
    visitor.choose_photo(visitor.upload(photo_file))

    def painted(**choices):
        *_, last = visitor.job("timer", **choices)
        return visitor.download(last["download_png"]["value"]), "earlier run" in last["timer"]

    for index, style in enumerate(bundled_styles()[:5:-1]):
        data, is_repeat = painted(styles=style.name)
        assert agree(data, stylize(photo_file, style))
        assert is_repeat == (index > 0)
    Image.linear_gradient("L").save(mask := photo_file.with_name("mask.png"))
    data, _ = painted(styles="kiss", strength=60, keep_colors=True, new_mask=visitor.upload(mask))
    assert agree(data, stylize(photo_file, "kiss", strength=0.6, keep_colors=True, mask=mask))
    assert len(allocations()) == 1
    assert not painted(presses=1)[1]
    with pytest.raises(Refused, match=r"runs limit.*paint on the CPU instead"):
        painted(presses=2)
    assert painted(presses=2, styles="scream")[1]
    assert [each.failed for each in allocations()] == [False, False]


def test_all_styles_is_one_allocation_whatever_the_strength(visitor, allocations, photo_file):
    visitor.choose_photo(visitor.upload(photo_file))
    for strength in (100, 50):
        *_, last = visitor.job("sheet", in_view="All styles", strength=strength)
        data = visitor.download(last["save_sheet_png"]["value"])
        assert agree(data, sheet(photo_file, strength=strength / 100))
    assert [each.failed for each in allocations()] == [False]


def test_a_clip_is_one_allocation_and_the_librarys_video(visitor, allocations, photo, tmp_path):
    wide, flipped = photo(80, 48), photo(64, 48).rotate(180).point(lambda level: 255 - level)
    shots = [*(wide.crop((x, 0, x + 64, 48)) for x in range(5)), flipped, flipped]
    clip = write_clip(tmp_path / "clip.mp4", shots, sounds=["aac"])
    *_, last = visitor.job("film_status", clip=visitor.upload(clip), strength=80, stroke=1.5)
    (tmp_path / "got.mp4").write_bytes(visitor.download(last["save_film"]["value"]))
    # A GPU would round the frames otherwise than the Space's CPU, and H.264 would magnify that.
    options = PaintOptions(
        controls=Controls(strength=0.8, stroke=1.5, sharp=True), is_borrowed=True
    )
    list(paint_video(clip, tmp_path / "wanted.mp4", ImagePipeline("starry-night", options)))
    got, wanted = read_clip(tmp_path / "got.mp4"), read_clip(tmp_path / "wanted.mp4")
    assert (got.times, got.sounds) == (wanted.times, ["aac"])
    assert psnr(torch.tensor(got.pictures), torch.tensor(wanted.pictures)) > 35
    assert len(allocations()) == 1


def test_many_photos_are_one_allocation(visitor, allocations, photo, photo_file, tmp_path):
    photo(33, 50).save(other := tmp_path / "other.png")
    files = [visitor.upload(each) for each in (photo_file, paths.STYLE_LIST, other)]
    *_, last = visitor.job("many_status", many=files)
    assert "Cannot read styles.json" in last["many_status"]
    with zipfile.ZipFile(io.BytesIO(visitor.download(last["save_many"]["value"]))) as packed:
        for file in (photo_file, other):
            assert agree(packed.read(file.name), stylize(file, "starry-night"))
    assert len(allocations()) == 1
