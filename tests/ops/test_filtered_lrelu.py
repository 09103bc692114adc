import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from styleforge import StyleForgeError, ops
from styleforge.ops import filtered_lrelu
from styleforge.ops._common.tensors import compute_dtype
from styleforge.ops._filtered_lrelu.geometry import Options, axes
from styleforge.ops._filtered_lrelu.tiling import Variant, choose_tile
from styleforge.runtime.devices import Limits
from tests.backends import FORWARD_ONLY

DTYPES = st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64])
FILTERS = st.none() | st.lists(st.integers(1, 9), min_size=1, max_size=2).map(tuple)
LAYERS = {
    "T": (2, (12,), 2, (12,), [9, 8, 9, 8]),
    "T, upsampling": (4, (24,), 2, (12,), [-6, -9, -6, -9]),
    "T, last hidden": (2, (12,), 2, (12,), [-11, -12, -11, -12]),
    "R": (2, (12,), 2, (12, 12), [11, 10, 11, 10]),
    "R, upsampling": (4, (24,), 2, (12, 12), [-2, -5, -2, -5]),
    "only up": (2, (12,), 1, None, [6, 5, 6, 5]),
    "only down": (1, None, 2, (12,), [5, 5, 5, 5]),
    "only the activation": (1, None, 1, None, [0, 0, 0, 0]),
}


def coarse(backend, shape, dtype=torch.float32, channels_last=False):
    """Eighths. Sums of their products are exact, so that rounding cannot move z across zero."""
    return shape and backend.place(torch.randint(-8, 9, shape) / 8, dtype, channels_last)


def check(backend, x, up, fu, down, fd, padding, **options):
    options |= {"up": up, "down": down, "padding": padding, "gain": 1.5, "slope": 0.25}
    options |= {"fu": coarse(backend, fu), "fd": coarse(backend, fd), "clamp": up**2 * 1.2345}
    b = coarse(backend, x.shape[1:2], x.dtype)
    dy = torch.randn_like(filtered_lrelu(x, **options, backend="torch"))
    found = backend.check(filtered_lrelu, {"x": x}, dy, b=b, **options)
    if FORWARD_ONLY:
        return
    # db is summed from dx as it was stored, so it cannot be held to a single rounding.
    db = backend.run(filtered_lrelu, {"b": b}, dy, x=x, **options)["db"]
    if backend.device == "cuda" or x.dtype.itemsize > 2:  # a CPU sums dx before it is rounded
        # The order of a sum changes it by a share of its terms, however much they cancel.
        terms = found["dx"].double().abs().sum((0, 2, 3)).max().item()
        atol = torch.finfo(compute_dtype(x.dtype)).eps * max(terms, 1)
        rtol = torch.finfo(x.dtype).eps
        torch.testing.assert_close(db, found["dx"].sum((0, 2, 3)), rtol=rtol, atol=atol)
    else:
        stock = backend._replace(name="torch").run(filtered_lrelu, {"b": b}, dy, x=x, **options)
        torch.testing.assert_close(db, stock["db"])
    with torch.no_grad():
        assert torch.equal(filtered_lrelu(x, b=b, **options, backend=backend.name), found["y"])


def test_golden(backend, golden, channels_last):
    options, tensors = golden
    backend.check_golden(filtered_lrelu, tensors, ("fu", "fd"), channels_last, **options)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.slow
def test_stylegan3_and_steady_layers(fused, layer, channels_last):
    check(fused, coarse(fused, (2, 11, 85, 75), torch.float16, channels_last), *LAYERS[layer])


@given(
    st.integers(1, 4),
    FILTERS,
    st.integers(1, 4),
    FILTERS,
    st.lists(st.integers(-4, 12), min_size=4, max_size=4),
    st.booleans(),
    st.tuples(st.integers(1, 2), st.integers(1, 10), st.integers(1, 70), st.integers(1, 70)),
    DTYPES,
    st.booleans(),
)
def test_any_pipeline(fused, up, fu, down, fd, padding, flip, shape, dtype, channels_last):
    options = Options(up, down, padding, gain=1, slope=0.2)
    both = axes(*(f and torch.empty(f) for f in (fu, fd)), options)
    assume(all(axis.outputs(n) > 0 for axis, n in zip(both, shape[2:], strict=True)))
    x = coarse(fused, shape, dtype, channels_last)
    check(fused, x, up, fu, down, fd, padding, flip_filter=flip)


@pytest.mark.parametrize(
    ("up", "fu", "down", "fd"), [(2, (170,), 2, (3, 4)), (13, (5, 15), 7, (9,))]
)
def test_what_no_tile_can_hold(fused, up, fu, down, fd, channels_last):
    padding = [fu[-1] - 1, 3, fu[0] - 2, 1]
    both = axes(torch.empty(fu), torch.empty(fd), Options(up, down, padding, gain=1, slope=0.2))
    variant = Variant("BiasedInput<double>", 8, "kWriteSigns", len(fu) == 2, len(fd) == 2, False)
    assert not choose_tile(variant, *both, Limits.of(90))
    check(
        fused, coarse(fused, (2, 2, 6, 11), torch.float64, channels_last), up, fu, down, fd, padding
    )


@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (1, 5, 1, 3), (3, 16, 8, 8), (1, 1, 1, 1)])
def test_the_activation_alone(fused, shape, dtype, channels_last):
    check(fused, coarse(fused, shape, dtype, channels_last), *LAYERS["only the activation"])


def test_backward_keeps_two_bits_for_each_upsampled_pixel(gpu):
    x, taps = gpu.randn(2, 3, 59, 59).requires_grad_(), gpu.randn(12)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.nbytes), print):
        filtered_lrelu(x, taps, taps, up=2, down=2, padding=[11, 10, 11, 10], backend="fused")
    assert sum(saved) == 2 * taps.nbytes + 2 * 3 * 128 * 128 // 4


def test_streams_with_different_filters_do_not_collide(gpu):
    x, filters = gpu.randn(1, 32, 200, 200), gpu.randn(4, 12)
    expected = [filtered_lrelu(x, f, f, up=2, down=2, backend="fused") for f in filters]
    found = []
    torch.cuda.synchronize()
    for f in filters:
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(5_000_000)  # so that all four are queued before any begins
            found.append(filtered_lrelu(x, f, f, up=2, down=2, backend="fused"))
    torch.cuda.synchronize()
    assert all(map(torch.equal, found, expected))


@pytest.mark.parametrize("layer", ["T", "only the activation"])
def test_offsets_beyond_31_bits(gpu, huge, layer, channels_last):
    up, fu, down, fd, padding = LAYERS[layer]
    options = {"fu": coarse(gpu, fu), "fd": coarse(gpu, fd), "up": up, "down": down}
    x = coarse(gpu, (1, 32, 512, 512), torch.float16, channels_last)
    dy = torch.randn_like(filtered_lrelu(x, **options, padding=padding, backend="fused"))
    alone = gpu.run(filtered_lrelu, {"x": x}, dy, **options, padding=padding)
    x, dy = (torch.cat([each] * 270) for each in (x, dy))
    found = gpu.run(filtered_lrelu, {"x": x}, dy, **options, padding=padding)
    assert all(torch.equal(found[name][-1:], alone[name]) for name in alone)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"x": torch.zeros(3, 8, 8)}, "x must be"),
        ({"x": torch.zeros(1, 3, 0, 8)}, "x needs at least one pixel"),
        ({"fu": torch.zeros(0)}, "fu must be a float32 filter"),
        ({"fu": torch.zeros(2, 2, 2)}, "fu must be a float32 filter"),
        ({"fd": torch.zeros(3).half()}, "fd must be a float32 filter"),
        ({"fd": torch.zeros(3, requires_grad=True)}, "fd is a constant"),
        ({"fd": torch.zeros(9)}, "too small for this padding"),
        ({"b": torch.zeros(4)}, "b must have shape"),
        ({"up": 0}, "up must be"),
        ({"down": 1.5}, "down must be"),
        ({"padding": [1, 2, 3]}, "padding must be"),
        ({"padding": 0.5}, "padding must be"),
        ({"gain": 0}, "gain must be"),
        ({"slope": -0.1}, "slope must be"),
        ({"clamp": float("nan")}, "clamp must be"),
    ],
)
def test_a_bad_argument_is_named(arguments, named):
    with pytest.raises(StyleForgeError, match=named):
        filtered_lrelu(**{"x": torch.zeros(1, 3, 8, 8), **arguments})


def test_padding_far_wider_than_the_picture(fused, channels_last):
    x = coarse(fused, (1, 16, 2, 3), torch.float32, channels_last)
    check(fused, x, 2, (4,), 1, (3,), [90, 70, 80, 60])


def test_a_call_as_stylegan3_makes_it(device):
    x, b, taps = (torch.randn(shape, device=device) for shape in ((2, 4, 9, 9), (4,), (12,)))
    arguments = {"x": x, "fu": taps, "fd": taps, "b": b, "up": 2, "down": 2, "clamp": 256}
    arguments |= {"padding": [9, 8, 9, 8], "gain": np.sqrt(2), "slope": 0.2}
    expected = filtered_lrelu(**arguments, backend="torch")
    assert torch.equal(ops.filtered_lrelu(**arguments, impl="ref"), expected)
    assert torch.equal(ops.filtered_lrelu(**arguments, impl="cuda"), filtered_lrelu(**arguments))
    with pytest.raises(StyleForgeError, match="impl must be cuda or ref"):
        filtered_lrelu(**arguments, impl="triton")
    with pytest.raises(StyleForgeError, match="rules out the fused backend"):
        filtered_lrelu(**arguments, impl="ref", backend="fused")
