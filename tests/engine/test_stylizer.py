from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from styleforge import StyleForgeError, Stylizer, list_styles, networks, paths
from styleforge.engine import stylizer as engine
from styleforge.engine.registry import choose_path
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.runtime import cache, launch
from styleforge.runtime.devices import gpu_limits
from styleforge.runtime.dry_run import kernels_of
from tests.styles.dial import every_end

ON_KERNELS = [
    *(pytest.param(path, marks=pytest.mark.gpu) for path in ("portable", "mma")),
    pytest.param("hopper", marks=pytest.mark.hopper),
]


@pytest.fixture(params=["torch", pytest.param("cpu", marks=pytest.mark.cxx), *ON_KERNELS])
def stylizer(request, network, monkeypatch):
    if request.param == "torch":
        return Stylizer("starry-night", network=network, backend="torch")
    if request.param == "cpu":
        return Stylizer("starry-night", network=network, backend="fused", device="cpu")
    monkeypatch.setenv("STYLEFORGE_PATH", request.param)
    return Stylizer("starry-night", network=network, backend="fused")


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (500, 2), (8, 8), (65, 38)])
def test_the_result_is_a_new_tensor_like_the_input(stylizer, batch, size):
    pixels = batch(*size)
    before = pixels.clone()
    painted = stylizer(pixels)
    assert (painted.shape, painted.dtype, painted.device) == (
        before.shape,
        torch.uint8,
        pixels.device,
    )
    assert painted.is_contiguous()
    assert torch.equal(pixels, before)
    assert not torch.equal(painted, before)


def test_samples_of_a_batch_do_not_touch_each_other(stylizer, batch):
    first = batch(61, 47)
    second = 255 - first.flip(2)
    together = stylizer(torch.cat([first, second]))
    assert psnr(together, torch.cat([stylizer(first), stylizer(second)])) > 45


def test_strides_and_autocast_change_nothing(stylizer, batch):
    turned = batch(61, 47).to(stylizer.device).transpose(1, 2)
    with torch.autocast(stylizer.device.type, torch.bfloat16):
        painted = stylizer(turned)
    assert torch.equal(painted, stylizer(turned.contiguous()))


def test_a_flat_picture_gets_strokes_from_classic_and_stays_calm_with_steady(stylizer, network):
    spread = stylizer(torch.full((1, 64, 64, 3), 200, dtype=torch.uint8)).float().std((1, 2))
    assert spread.min() > 5 if network == "classic" else spread.max() < 2


def test_an_empty_batch_stays_empty(stylizer):
    assert stylizer(torch.zeros(0, 9, 9, 3, dtype=torch.uint8)).shape == (0, 9, 9, 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_floats_come_back_in_the_same_form(stylizer, batch, dtype, layout):
    pixels = batch(33, 26)
    planes = (pixels.permute(0, 3, 1, 2) / 255).to(dtype, memory_format=layout).requires_grad_()
    painted = stylizer(planes)
    assert (painted.dtype, painted.stride()) == (dtype, planes.stride())
    assert not painted.requires_grad
    torch.testing.assert_close(
        painted, (stylizer(pixels).permute(0, 3, 1, 2) / 255).to(dtype), rtol=0, atol=0.002
    )


def test_a_floats_overshoot_is_clamped_and_an_empty_batch_stays_empty():
    stylizer, planes = Stylizer("kiss", device="cpu"), 1.4 * torch.rand(2, 3, 9, 3) - 0.2
    assert torch.equal(stylizer(planes), stylizer(planes.clamp(0, 1)))
    assert stylizer(planes[:0]).shape == (0, 3, 9, 3)


@pytest.mark.parametrize(
    "pixels",
    [
        *(
            torch.zeros(1, 9, 9, 3),
            torch.zeros(9, 9, 3).byte(),
            torch.zeros(1, 3, 9, 9).byte(),
            [1],
        ),
        *(torch.zeros(3, 9, 9), torch.zeros(1, 9, 9, 3).long()),
        *(torch.full((1, 3, 9, 9), value) for value in (255.0, -1.0, torch.nan)),
    ],
)
def test_anything_but_a_batch_of_pixels_is_refused(pixels):
    with pytest.raises(StyleForgeError, match="A Stylizer takes"):
        Stylizer("kiss", device="cpu")(pixels)


def test_running_out_of_memory_names_the_way_out(batch):
    def paint(pixels):
        raise torch.OutOfMemoryError

    with pytest.raises(StyleForgeError, match="20×10; choose a smaller"):
        engine.paint_any_size(paint, 8, batch(20, 10))


def test_a_picture_beyond_the_machines_memory_is_refused_before_it_is_tried():
    huge = torch.zeros(3, dtype=torch.uint8).expand(50, 30_000, 30_000, 3)
    with pytest.raises(StyleForgeError, match="not enough memory on cpu"):
        Stylizer("kiss", device="cpu")(huge)


@pytest.mark.gpu
@pytest.mark.usefixtures("path")
class TestFused:
    @pytest.mark.parametrize(("style", "boldness"), every_end())
    def test_agrees_with_stock_fp32(self, style, boldness, network):
        fused, stock = (
            Stylizer(style, network=network, boldness=boldness, backend=backend)
            for backend in ("fused", "torch")
        )
        for name, side in (("astronaut", 512), ("bridge", 1023), ("dandelion", 641), ("bee", 334)):
            pixels = to_batch(read_image(paths.PHOTOS / f"{name}.jpg", side)).cuda()
            assert psnr(fused(pixels), stock(pixels)) >= 45

    def test_a_graph_serves_every_style_and_keeps_earlier_results(self, batch):
        pixels = batch(120, 90).cuda()
        styles = ["kiss", "scream", "kiss", "scream", "kiss"]
        results = [Stylizer(style, backend="fused")(pixels) for style in styles]
        assert torch.equal(results[0], results[2])
        assert torch.equal(results[1], results[3])
        assert not torch.equal(results[3], results[4])

    def test_the_dry_run_lists_all_that_any_size_loads(self, batch, monkeypatch, network):
        stylizer = Stylizer("kiss", network=network, backend="fused")
        path, limits = choose_path(stylizer.device), gpu_limits(stylizer.device)
        listed = kernels_of(path.launches(networks.network_class(network), limits))
        fetched, fetch = [], cache.fetch
        monkeypatch.setattr(cache, "fetch", lambda k, arch: fetched.append(k) or fetch(k, arch))
        launch.load.cache_clear()
        for size in [(77, 31), (1, 1), (1000, 563)]:
            stylizer(batch(*size))
            assert fetched == listed

    def test_threads_and_streams_get_their_own_pictures(self, batch, network):
        photos = [batch(200 + index % 2, 150).roll(index, 2).cuda() for index in range(16)]
        stylizers = [Stylizer(each, network=network, backend="fused") for each in list_styles()]
        torch.cuda.synchronize()

        def paint(stylizer, pixels):
            with torch.cuda.stream(torch.cuda.Stream()):
                return stylizer(pixels).cpu()

        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(paint, stylizers, photos))
        assert all(map(torch.equal, together, map(paint, stylizers, photos)))

    def test_can_be_captured_in_the_callers_graph(self, batch):
        stylizer, pixels = Stylizer("kiss", backend="fused"), batch(88, 66).cuda()
        expected, static = stylizer(pixels), torch.zeros_like(pixels)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            painted = stylizer(static)
        static.copy_(pixels)
        graph.replay()
        assert torch.equal(painted, expected)
