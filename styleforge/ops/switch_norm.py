"""SwitchableNorm: each plane is normalised by a learned blend of three scopes' statistics.

The scopes are the plane itself (instance), its sample (layer) and its channel (batch). The softmax
variant is that of Luo et al., "Differentiable Learning-to-Normalize via Switchable Normalization".
"""

from numbers import Real
from types import ModuleType

from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.ops import checks, switch_kernels, switch_reference
from styleforge.ops.cpu import norms as cpu_norms
from styleforge.ops.tensors import nothing
from styleforge.runtime.backends import runs_fused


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
    """Blend the means by softmax(mean_weight), and the variances by softmax(var_weight).

    Each has three logits (instance, layer, batch), or two to leave the batch out. In training the
    batch scope is this batch, and running ← momentum · running + (1 − momentum) · batch; with a
    momentum of None, the running tensors sum the means and the second moments instead.
    """
    weight, bias = _check(x, weight, bias, eps, momentum)
    checks.check_parameter("mean_weight", mean_weight, x, (3,), (2,))
    checks.check_parameter("var_weight", var_weight, x, mean_weight.shape)
    uses_batch = len(mean_weight) == 3
    given = running_mean is not None or running_var is not None
    needed = uses_batch and (given or not training)
    running = _running(x, running_mean, running_var) if needed else []
    steps = _steps(backend, x, weight, bias, mean_weight, var_weight)
    if x.numel() == 0:
        return nothing(x.shape, x, weight, bias, mean_weight, var_weight)
    mixing = [mean_weight, var_weight]
    y, batch = steps.normalise(x, weight, bias, mixing, [] if training else running, eps)
    if training and running:
        steps.track(*running, batch, momentum)
    return y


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
    """Blend first and second moments, channel by channel, in the ratio |w_in| : |w_ln| : |w_bn|.

    The batch scope is always the running statistics. Only with a momentum are they updated, after
    use: running ← momentum · running + (1 − momentum) · batch.
    """
    weight, bias = _check(x, weight, bias, eps, momentum)
    for name, each in (("w_in", w_in), ("w_ln", w_ln), ("w_bn", w_bn)):
        checks.check_parameter(name, each, x, x.shape[1:2])
    running = _running(x, running_mean, running_var)
    steps = _steps(backend, x, weight, bias, w_in, w_ln, w_bn)
    if x.numel() == 0:
        return nothing(x.shape, x, weight, bias, w_in, w_ln, w_bn)
    y, batch = steps.normalise(x, weight, bias, [w_in, w_ln, w_bn], running, eps)
    if momentum is not None:
        steps.track(*running, batch, momentum)
    return y


def _steps(backend: str, x: Tensor, *parameters: Tensor | None) -> ModuleType:
    if not runs_fused(backend, x, *parameters):
        return switch_reference
    return cpu_norms if x.is_cpu else switch_kernels


def _check(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, momentum: float | None
) -> tuple[Tensor | None, Tensor | None]:
    """Also takes the weight and bias out of the modules' shape, (1, C, 1, 1)."""
    checks.check_input(x, 4)
    checks.check_planes(x)
    weight, bias = (
        p.flatten() if isinstance(p, Tensor) and p.shape == (1, x.shape[1], 1, 1) else p
        for p in (weight, bias)
    )
    checks.check_style(x, weight, bias, eps)
    if momentum is not None and not (isinstance(momentum, Real) and 0 <= float(momentum) <= 1):
        raise StyleForgeError(f"momentum must be between 0 and 1, or None, not {momentum!r}.")
    return weight, bias


def _running(x: Tensor, mean: Tensor | None, variance: Tensor | None) -> list[Tensor]:
    running = []
    for name, each in (("running_mean", mean), ("running_var", variance)):
        if each is None:
            raise StyleForgeError(f"{name} is needed for the batch scope, but is None.")
        checks.check_parameter(name, each, x, x.shape[1:2], (1, x.shape[1], 1))
        running.append(each.detach().view(-1))
    return running
