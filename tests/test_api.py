import numpy as np
import pytest
import torch
from PIL import Image

import styleforge
from styleforge import StyleForgeError, compare, stylize
from styleforge.media.pixels import psnr, to_batch


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (130, 67)])
def test_the_result_has_the_photos_size(photo, size):
    painted = stylize(photo(*size), "great-wave")
    assert (painted.size, painted.mode) == (size, "RGB")


def test_max_side_shrinks(photo_file):
    assert stylize(photo_file, "great-wave", max_side=28).size == (28, 18)


def test_stylize_is_the_stylizer(photo, batch):
    style = styleforge.list_styles()[3]
    assert np.array_equal(
        stylize(photo(50, 31), style), styleforge.Stylizer(style)(batch(50, 31))[0]
    )


def test_alpha_is_kept_and_hidden_colours_have_no_effect(photo):
    first = np.array(photo(40, 30).convert("RGBA"))
    first[:, :20, 3] = 0
    second = first.copy()
    second[:, :20, :3] = 77
    painted = np.array(stylize(first, "kiss"))
    assert np.array_equal(painted[..., 3], first[..., 3])
    assert np.array_equal(painted, stylize(Image.fromarray(second), "kiss"))


def test_painting_leaves_the_random_generator_alone(photo):
    before = torch.get_rng_state()
    stylize(photo(16, 16), "kiss")
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("function", [stylize, compare])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "fused", "device": "cpu"}, r"need a C\+\+ compiler"),
        ({"backend": "quick"}, "must be auto, fused or torch"),
        ({"network": "other"}, "only classic"),
    ],
)
def test_what_cannot_be_done_raises(photo_file, function, options, message, no_compiler):
    with pytest.raises(StyleForgeError, match=message):
        function(photo_file, "kiss", **options)


def test_compare_without_the_kernels_claims_nothing_for_them(photo_file, no_compiler):
    result = compare(photo_file, "kiss", device="cpu")
    assert list(result.images) == list(result.timings) == ["torch"]
    assert (result.backend, result.psnr, result.speedups) == ("torch", None, {})
    assert "CPU" in result.device
    assert result.images["torch"] == stylize(photo_file, "kiss", device="cpu")


@pytest.mark.cxx
def test_compare_on_a_cpu(photo_file):
    result = compare(photo_file, "kiss", device="cpu", layer_swap=True)
    assert list(result.timings) == ["fused", "torch", "fuse-fp32"]
    assert (result.backend, list(result.speedups)) == ("fused", ["torch", "fuse-fp32"])
    assert result.psnr >= 50
    assert psnr(*(to_batch(result.images[name]) for name in ("fuse-fp32", "torch"))) >= 50


@pytest.mark.gpu
def test_compare_takes_a_picture_smaller_than_the_network(photo):
    # No parity here: norms over a handful of pixels magnify any rounding.
    assert [image.size for image in compare(photo(2, 5), "kiss").images.values()] == [(2, 5)] * 3


@pytest.mark.gpu
def test_compare_on_a_gpu(photo):
    result = compare(photo(333, 250), "kiss", layer_swap=True)
    assert list(result.images) == list(result.timings)
    assert list(result.images) == ["fused", "torch", "torch-fp16", "fuse-fp16"]
    swapped, stock = (to_batch(result.images[name]) for name in ("fuse-fp16", "torch"))
    assert psnr(swapped, stock) > 45
    assert result.speedups["torch"] == result.timings["torch"] / result.timings["fused"]
    assert result.psnr >= 45
    assert result.device == torch.cuda.get_device_name()
    assert result.images["fused"] == stylize(photo(333, 250), "kiss", backend="fused")


def test_a_sheet_holds_each_painting_pixel_for_pixel(photo):
    styles = ["kiss", {"kiss": 1, "scream": 1}, "violin"]
    page = styleforge.sheet(photo(80, 60), styles, max_side=40).tobytes()
    for style in styles:
        tile = np.array(stylize(photo(80, 60), style, max_side=40))
        assert all(row.tobytes() in page for row in tile)
    with pytest.raises(StyleForgeError, match="at least one style"):
        styleforge.sheet(photo(8, 8), [])


def test_a_sheet_of_all_styles_leaves_out_those_without_the_network(home, checkpoint, photo):
    before = styleforge.sheet(photo(30, 30), network="steady")
    styleforge.import_style(checkpoint)
    assert styleforge.sheet(photo(30, 30), network="steady") == before
    with pytest.raises(StyleForgeError, match="must be classic or steady"):
        styleforge.sheet(photo(30, 30), network="still")
