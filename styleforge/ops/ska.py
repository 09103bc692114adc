"""SKA, the small-kernel aggregation of LSNet: a convolution with its own weights at every pixel."""

from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.ops._common import checks
from styleforge.ops._common.tensors import cast, empty_result
from styleforge.ops._ska import cpu, cuda, reference
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.plans import planned


@planned
def ska(x: Tensor, w: Tensor, *, backend: str = "auto") -> Tensor:
    """Sums each pixel's k×k neighbourhood with weights that belong to that pixel.

        y[n, c, i, j] = Σ w[n, c mod Cw, a·k + b, i, j] × x[n, c, i + a − r, j + b − r]

    The sum is over 0 ≤ a, b < k, and r is (k − 1) / 2. Pixels outside the image are zero.

    Args:
        x: (N, C, H, W), contiguous or channels-last, in float16, bfloat16, float32 or float64.
        w: (N, Cw, k², H, W) with any strides, for an odd k and 1 ≤ Cw ≤ C.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Returns:
        A tensor with the shape, type and layout of x.
    """
    _check(x, w)
    fused = cpu.ska if x.is_cpu else cuda.ska
    run = fused if runs_fused(backend, x, w) else reference.ska
    if x.numel() == 0:
        return empty_result(x.shape, x, w)
    return run(x, cast(w, x.dtype))


def _check(x: Tensor, w: Tensor) -> None:
    checks.check_input(x, 4)
    checks.check_tensor("w", w, x)
    samples, channels, height, width = x.shape
    if w.ndim != 5 or (w.shape[0], *w.shape[3:]) != (samples, height, width):
        raise StyleForgeError(
            f"w must have shape ({samples}, Cw, k², {height}, {width}), not {tuple(w.shape)}."
        )
    if not 1 <= w.shape[1] <= channels:
        raise StyleForgeError(f"w must have 1 to {channels} weight channels, not {w.shape[1]}.")
    if reference.kernel_size(w) ** 2 != w.shape[2] or w.shape[2] % 2 == 0:
        raise StyleForgeError(f"w must have k² taps for an odd k, not {w.shape[2]}.")
