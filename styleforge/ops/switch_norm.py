"""SwitchableNorm: each plane is normalised by a learned blend of three scopes' statistics.

The scopes are the plane itself (instance), its sample (layer) and its channel (batch). The softmax
variant is that of Luo et al., "Differentiable Learning-to-Normalize via Switchable Normalization".
"""

from numbers import Real
from types import ModuleType

from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.ops._common import checks
from styleforge.ops._common.tensors import empty_result
from styleforge.ops._norm import cpu, cuda_switch, reference_switch
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.plans import planned, step


@planned
def switch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean_weight: Tensor,
    var_weight: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    *,
    training: bool = False,
    momentum: float | None = 0.9,
    eps: float = 1e-5,
    backend: str = "auto",
) -> Tensor:
    """Normalises each plane by a softmax blend of instance, layer and batch statistics.

        mean = Σₖ softmax(mean_weight)ₖ × meanₖ
        var  = Σₖ softmax(var_weight)ₖ × varₖ
        y    = (x − mean) / √(var + eps) × weight + bias

    A plane's variance is unbiased.

    Args:
        x: (N, C, H, W), with more than one pixel in a plane. It is contiguous or channels-last, in
            float16, bfloat16, float32 or float64.
        weight: The scale, (C), (N, C) or (1, C, 1, 1). None means 1.
        bias: The shift, shaped likewise. None means 0.
        mean_weight: Three logits (instance, layer, batch), or two to leave the batch scope out.
        var_weight: As many logits for the variances.
        running_mean: (C) or (1, C, 1). It is the batch scope's mean outside training.
        running_var: The batch scope's variance, shaped likewise.
        training: Whether the batch scope is this batch, which then updates the running statistics.
        momentum: The update is running ← momentum × running + (1 − momentum) × batch. With None,
            the running tensors sum the batches' means and second moments instead.
        eps: A number that is added to the variance.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Returns:
        A tensor with the shape, type and layout of x.
    """
    weight, bias = _check(x, weight, bias, eps, momentum)
    checks.check_parameter("mean_weight", mean_weight, x, (3,), (2,))
    checks.check_parameter("var_weight", var_weight, x, mean_weight.shape)
    uses_batch = len(mean_weight) == 3
    given = running_mean is not None or running_var is not None
    needed = uses_batch and (given or not training)
    running = _running(x, running_mean, running_var) if needed else []
    implementation = _implementation(backend, x, weight, bias, mean_weight, var_weight)
    if x.numel() == 0:
        return empty_result(x.shape, x, weight, bias, mean_weight, var_weight)
    mixing = [mean_weight, var_weight]
    y, batch = implementation.switch_norm(x, weight, bias, mixing, [] if training else running, eps)
    if training and running:
        implementation.update_running_stats(*running, batch, momentum)
    return y


@planned
def switch_norm_abs(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    w_in: Tensor,
    w_ln: Tensor,
    w_bn: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    eps: float = 1e-5,
    *,
    momentum: float | None = None,
    backend: str = "auto",
) -> Tensor:
    """Normalises each plane by a per-channel blend of three scopes' first and second moments.

        shareₖ = |wₖ| / Σ|w|
        mean   = Σₖ shareₖ × meanₖ
        var    = Σₖ shareₖ × (varₖ + (meanₖ − mean)²)
        y      = (x − mean) / √(var + eps) × weight + bias

    The batch scope is always the running statistics. Variances are unbiased.

    Args:
        x: (N, C, H, W), with more than one pixel in a plane. It is contiguous or channels-last, in
            float16, bfloat16, float32 or float64.
        weight: The scale, (C), (N, C) or (1, C, 1, 1). None means 1.
        bias: The shift, shaped likewise. None means 0.
        w_in: The instance scope's weights, (C).
        w_ln: The layer scope's weights, (C).
        w_bn: The batch scope's weights, (C).
        running_mean: The batch scope's mean, (C) or (1, C, 1).
        running_var: The batch scope's variance, shaped likewise.
        eps: A number that is added to the variance.
        momentum: If it is given, running ← momentum × running + (1 − momentum) × batch after use.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Returns:
        A tensor with the shape, type and layout of x.
    """
    weight, bias = _check(x, weight, bias, eps, momentum)
    for name, each in (("w_in", w_in), ("w_ln", w_ln), ("w_bn", w_bn)):
        checks.check_parameter(name, each, x, x.shape[1:2])
    running = _running(x, running_mean, running_var)
    implementation = _implementation(backend, x, weight, bias, w_in, w_ln, w_bn)
    if x.numel() == 0:
        return empty_result(x.shape, x, weight, bias, w_in, w_ln, w_bn)
    y, batch = implementation.switch_norm(x, weight, bias, [w_in, w_ln, w_bn], running, eps)
    if momentum is not None:
        implementation.update_running_stats(*running, batch, momentum)
    return y


def _implementation(backend: str, x: Tensor, *parameters: Tensor | None) -> ModuleType:
    if not runs_fused(backend, x, *parameters):
        return reference_switch
    return cpu if x.is_cpu else cuda_switch


def _check(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, momentum: float | None
) -> tuple[Tensor | None, Tensor | None]:
    """Returns the weight and the bias, flattened if they have the modules' shape (1, C, 1, 1)."""
    checks.check_input(x, 4)
    checks.check_planes(x)
    weight, bias = (
        step(Tensor.flatten, p) if isinstance(p, Tensor) and p.shape == (1, x.shape[1], 1, 1) else p
        for p in (weight, bias)
    )
    checks.check_affine(x, weight, bias, eps)
    if momentum is not None and not (isinstance(momentum, Real) and 0 <= float(momentum) <= 1):
        raise StyleForgeError(f"momentum must be between 0 and 1, or None, not {momentum!r}.")
    return weight, bias


def _running(x: Tensor, mean: Tensor | None, variance: Tensor | None) -> list[Tensor]:
    running = []
    for name, each in (("running_mean", mean), ("running_var", variance)):
        if each is None:
            raise StyleForgeError(f"{name} is needed for the batch scope, but is None.")
        checks.check_parameter(name, each, x, x.shape[1:2], (1, x.shape[1], 1))
        running.append(step(_flat_view, each))
    return running


def _flat_view(statistic: Tensor) -> Tensor:
    return statistic.detach().view(-1)
