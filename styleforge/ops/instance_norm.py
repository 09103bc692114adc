"""InstanceNorm with a fused activation. Its kernels are GroupNorm's, with one channel a group."""

from torch import Tensor

from styleforge.ops._common import checks
from styleforge.ops._common.activations import NEGATIVE_SLOPE, Activation
from styleforge.ops._common.tensors import empty_result
from styleforge.ops._norm import cpu, cuda_group, reference
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.plans import planned


@planned
def instance_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: str = "identity",
    negative_slope: float = NEGATIVE_SLOPE,
    backend: str = "auto",
) -> Tensor:
    """Normalises each plane, then scales, shifts and activates it.

        y = activation((x − mean) / √(var + eps) × weight + bias)

    The mean and the biased variance are those of one channel of one sample.

    Args:
        x: (N, C, L), (N, C, H, W) or (N, C, D, H, W), with more than one pixel in a plane. It is
            contiguous or channels-last, in float16, bfloat16, float32 or float64.
        weight: The scale, (C) or (N, C) for one per sample. None means 1.
        bias: The shift, (C) or (N, C). None means 0.
        eps: A number that is added to the variance.
        activation: "identity", "relu", "leaky_relu", "silu", "gelu" or "gelu_tanh".
        negative_slope: The slope of "leaky_relu" below zero, 0.01 by default.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Returns:
        A tensor with the shape, type and layout of x.
    """
    checks.check_input(x, 3, 4, 5)
    checks.check_planes(x)
    checks.check_affine(x, weight, bias, eps)
    checks.check_activation(activation, negative_slope)
    on_kernels = runs_fused(backend, x, weight, bias)
    if x.numel() == 0:
        return empty_result(x.shape, x, weight, bias)
    function = Activation(activation, float(negative_slope))
    if not on_kernels:
        return reference.instance_norm(x, weight, bias, float(eps), function)
    fused = cpu.group_norm if x.is_cpu else cuda_group.group_norm
    return fused(x, x.shape[1], weight, bias, float(eps), function)
