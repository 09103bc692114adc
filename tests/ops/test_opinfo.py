"""PyTorch's own OpInfo samples for group_norm and instance_norm, run through our operators."""

import pytest
import torch

from styleforge import StyleForgeError, ops

pytestmark = pytest.mark.slow  # Importing PyTorch's database of operators takes seconds.

RUNNING_STATISTICS = "running_mean", "running_var", "momentum", "use_input_stats"
"""Our operators have none of these arguments. While `use_input_stats` is true they affect neither
the result nor its gradients, so such a sample runs without them, and PyTorch runs it with them."""


@pytest.fixture(scope="module")
def infos():
    with pytest.MonkeyPatch.context() as patch:
        # The import would forbid setting cuDNN's flags, for every later test too.
        patch.setattr(torch.backends, "disable_global_flags", lambda: None)
        from torch.testing._internal.common_methods_invocations import op_db

    return {info.name.removeprefix("nn.functional."): info for info in op_db}


def ours(name, sample, backend):
    assert sample.kwargs.get("use_input_stats", True), "We cannot normalise by running statistics."
    options = {key: value for key, value in sample.kwargs.items() if key not in RUNNING_STATISTICS}
    return getattr(ops, name)(sample.input, *sample.args, **options, backend=backend.name)


def leaves(sample):
    named = sample.input, sample.kwargs.get("weight"), sample.kwargs.get("bias")
    return [each for each in named if each is not None]


def widened(value):
    if not isinstance(value, torch.Tensor):
        return value
    wide = value.detach().to("cpu", torch.float64).contiguous()
    return wide.requires_grad_(value.requires_grad)


def check(info, name, sample, backend):
    """The result and the gradients are PyTorch's in float64, but for rounding."""
    y, exact = ours(name, sample, backend), sample.transform(widened)
    exact_y, dy = info.op(exact.input, *exact.args, **exact.kwargs), torch.randn_like(y)
    found = y, *torch.autograd.grad(y, leaves(sample), dy)
    wanted = exact_y, *torch.autograd.grad(exact_y, leaves(exact), widened(dy))
    error = 1e-11 if y.dtype == torch.float64 else 1e-5
    if (name, backend.name) == ("instance_norm", "torch"):
        error = max(error, torch.finfo(y.dtype).eps)  # PyTorch's own rounds more than once.
    for tensor, theirs in zip(found, wanted, strict=True):
        assert tensor.dtype == sample.input.dtype
        torch.testing.assert_close(
            widened(tensor),
            theirs,
            rtol=torch.finfo(y.dtype).eps,
            atol=error * max([1, *theirs.abs().flatten().tolist()]),
            msg=lambda text: f"{sample.summary()}: {text}",
        )


@pytest.mark.parametrize("layout", ["contiguous", "strided", "channels_last"])
@pytest.mark.parametrize("name", ["group_norm", "instance_norm"])
def test_the_samples(infos, name, backend, dtype, layout):
    samples = list(infos[name].reference_inputs(backend.device, dtype, requires_grad=True))
    assert len(samples) >= 9
    for sample in samples:
        if layout == "strided":
            sample = sample.noncontiguous()
        elif layout == "channels_last":
            x = backend.place(sample.input.detach(), channels_last=True)
            sample.input = x.requires_grad_()
        if sample.kwargs.get("eps", 0) < 0:  # PyTorch takes a negative eps, and we do not.
            with pytest.raises(StyleForgeError, match="eps must be"):
                ours(name, sample, backend)
        else:
            check(infos[name], name, sample, backend)


def test_the_error_inputs(infos, backend):
    assert infos["instance_norm"].error_inputs_func is None
    samples = [each.sample_input for each in infos["group_norm"].error_inputs(backend.device)]
    assert len(samples) >= 2
    for sample in samples:
        if sample.input.numel() == 0:
            # PyTorch has come to refuse an x without channels or pixels. Ours stays empty.
            assert ours("group_norm", sample, backend).shape == sample.input.shape
        else:
            with pytest.raises(StyleForgeError, match=r"^(x|num_groups) must"):
                ours("group_norm", sample, backend)
