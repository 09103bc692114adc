from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

from styleforge import StyleForgeError, Stylizer, paths
from styleforge.engine import strips
from styleforge.engine.cpu import engine as cpu_engine
from styleforge.engine.frames import FrameStylizer
from styleforge.engine.registry import shared_engine
from styleforge.media.finding import find_images
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.runtime.host_pool import MAX_IDLE_BYTES
from tests.styles.dial import every_end

pytestmark = pytest.mark.cxx

ENDS = every_end()
fused = partial(Stylizer, backend="fused", device="cpu")


@pytest.mark.parametrize("index", range(len(ENDS)), ids=[end.id for end in ENDS])
def test_every_style_agrees_with_stock(network, index):
    (style, boldness), photo = ENDS[index].values, find_images(paths.PHOTOS)[index % 6]
    pixels = to_batch(read_image(photo, 120 + index))
    stock = Stylizer(style, network=network, boldness=boldness, backend="torch", device="cpu")
    assert psnr(fused(style, network=network, boldness=boldness)(pixels), stock(pixels)) >= 65


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (17, 140, 201)])
def test_a_blank_frame_stays_blank(colour):
    painted = fused("kiss", network="steady")(torch.tensor(colour).byte().expand(1, 93, 122, 3))
    assert painted.float().std((1, 2)).max() < 1


def test_it_can_be_set_up_under_autocast(network, batch):
    expected = fused("kiss", network=network)(batch(61, 47))
    shared_engine.cache_clear()
    with torch.autocast("cpu"):
        assert torch.equal(fused("kiss", network=network)(batch(61, 47)), expected)


def test_the_number_of_threads_changes_no_bit(network, batch):
    stylizer, before, results = fused("kiss", network=network), torch.get_num_threads(), []
    try:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            results.append(stylizer(batch(211, 150)))
    finally:
        torch.set_num_threads(before)
    assert all(torch.equal(each, results[0]) for each in results)


def test_callers_threads_get_their_own_pictures(network, batch):
    stylizer, photos = fused("kiss", network=network), [batch(90, 70).roll(i, 2) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(stylizer, photos), map(stylizer, photos)))


@pytest.fixture
def nothing_is_small(monkeypatch):
    for name in ("NEGLIGIBLE_BYTES", "ONE_PIECE_BYTES"):
        monkeypatch.setattr(cpu_engine, name, 0)


@pytest.mark.parametrize(
    ("kind", "free"), [(Stylizer, 1e12), (FrameStylizer, 1e12), (Stylizer, MAX_IDLE_BYTES + 1e6)]
)
@pytest.mark.slow
def test_a_large_picture_goes_in_strips(network, batch, monkeypatch, request, kind, free):
    pixels = batch(27, 2803 if free > 1e9 else 403)
    whole = kind("kiss", network=network, backend="fused", device="cpu")(pixels)
    request.getfixturevalue("nothing_is_small")
    cuts, cut = [], strips.cut
    monkeypatch.setattr(cpu_engine, "free_memory", lambda device: free)
    monkeypatch.setattr(strips, "cut", lambda *a: cuts.append(cut(*a)) or cuts[-1])
    painted = kind("kiss", network=network, backend="fused", device="cpu")(pixels)
    assert len(cuts) == 2  # The engine cuts once to size its budget, and once to paint.
    assert len(cuts[1]) > 2
    assert psnr(painted, whole) >= 65


def test_a_picture_too_wide_for_any_strip_is_refused(batch, monkeypatch, nothing_is_small):
    monkeypatch.setattr(cpu_engine, "free_memory", lambda device: 1e6)
    with pytest.raises(StyleForgeError, match="not enough memory on cpu to paint 900×40"):
        fused("kiss")(batch(900, 40))
