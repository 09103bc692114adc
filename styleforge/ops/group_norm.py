"""GroupNorm with a fused activation."""

from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.ops._common import checks
from styleforge.ops._common.activations import NEGATIVE_SLOPE, Activation
from styleforge.ops._common.tensors import empty_result
from styleforge.ops._norm import cpu, cuda_group, reference
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.plans import planned


@planned
def group_norm(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: str = "identity",
    negative_slope: float = NEGATIVE_SLOPE,
    backend: str = "auto",
) -> Tensor:
    """Normalises each group of adjacent channels, then scales, shifts and activates it.

        y = activation((x − mean) / √(var + eps) × weight + bias)

    The mean and the biased variance are those of one group of one sample.

    Args:
        x: (N, C, …), contiguous or channels-last, in float16, bfloat16, float32 or float64.
        num_groups: The number of groups, which must divide C.
        weight: The scale, (C) or (N, C) for one per sample. None means 1.
        bias: The shift, (C) or (N, C). None means 0.
        eps: A number that is added to the variance.
        activation: "identity", "relu", "leaky_relu", "silu", "gelu" or "gelu_tanh".
        negative_slope: The slope of "leaky_relu" below zero, 0.01 by default.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Returns:
        A tensor with the shape, type and layout of x.
    """
    checks.check_tensor("x", x)
    if x.ndim < 2:
        raise StyleForgeError(f"x must be (N, C, …), not {tuple(x.shape)}.")
    checks.check_count("num_groups", num_groups)
    if x.shape[1] % num_groups:
        raise StyleForgeError(
            f"num_groups must divide x's {x.shape[1]} channels, not {num_groups}."
        )
    checks.check_affine(x, weight, bias, eps)
    checks.check_activation(activation, negative_slope)
    fused = cpu.group_norm if x.is_cpu else cuda_group.group_norm
    run = fused if runs_fused(backend, x, weight, bias) else reference.group_norm
    if x.numel() == 0:
        return empty_result(x.shape, x, weight, bias)
    function = Activation(activation, float(negative_slope))
    return run(x, int(num_groups), weight, bias, float(eps), function)
