"""Fixtures that run a test on the references and on the kernels."""

import os
from typing import NamedTuple

import pytest
import torch

FORWARD_ONLY = "TEST_FORWARD_ONLY" in os.environ
"""The reruns on other builds of the CPU's kernels set this. A CPU has no backward kernels."""


class Backend(NamedTuple):
    name: str
    device: str

    def randn(self, *shape, dtype=torch.float32, channels_last=False):
        return self.place(torch.randn(shape, device=self.device), dtype, channels_last)

    def place(self, x, dtype=None, channels_last=False):
        x = x.to(self.device, dtype, copy=True)
        return x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x

    def run(self, operator, inputs, dy, **options):
        """y and each gradient, by the names y and d<input>."""
        inputs = {n: t.detach().requires_grad_() for n, t in inputs.items() if t is not None}
        y = operator(**inputs, **options, backend=self.name)
        if FORWARD_ONLY:
            return {"y": y.detach()}
        gradients = torch.autograd.grad(y, list(inputs.values()), dy)
        return {"y": y.detach(), **{f"d{n}": g for n, g in zip(inputs, gradients, strict=True)}}

    def check(self, operator, inputs, dy=None, error=1e-5, **options):
        """y and every gradient are those of the reference in float64, rounded once.

        `error` is what float32 arithmetic may add to that, as a share of a tensor's largest value.
        """
        wide = {name: t if t is None else t.double() for name, t in inputs.items()}
        if dy is None:
            dy = torch.randn_like(operator(**inputs, **options, backend="torch"))
        exact = self._replace(name="torch").run(operator, wide, dy.double(), **options)
        found = self.run(operator, inputs, dy, **options)
        for name, expected in exact.items():
            like = inputs["x" if name == "y" else name[1:]]
            assert found[name].dtype == like.dtype
            share = error * (1e-6 if dy.dtype == torch.float64 else 1)
            torch.testing.assert_close(
                found[name].double(),
                expected,
                rtol=torch.finfo(like.dtype).eps,
                atol=share * max(expected.abs().max().item(), 1),
                msg=lambda text, name=name: f"{name}: {text}",
            )
        return found

    def check_golden(self, operator, tensors, constants=(), channels_last=False, **options):
        tensors = {
            n: self.place(t, None, channels_last and t.ndim == 4) for n, t in tensors.items()
        }
        inputs = {n: t for n, t in tensors.items() if f"d{n}" in tensors and n != "y"}
        constants = {name: tensors[name] for name in constants if name in tensors}
        found = self.run(operator, inputs, tensors["dy"], **constants, **options)
        found |= {f"new_{n}": t for n, t in constants.items() if f"new_{n}" in tensors}
        torch.testing.assert_close(found, {n: tensors[n] for n in found}, rtol=1e-9, atol=1e-9)


ON_GPU = pytest.param(Backend("fused", "cuda"), marks=pytest.mark.gpu, id="gpu")
ON_KERNELS = [pytest.param(Backend("fused", "cpu"), marks=pytest.mark.cxx, id="cpu"), ON_GPU]


@pytest.fixture(
    scope="session", params=[pytest.param(Backend("torch", "cpu"), id="torch"), *ON_KERNELS]
)
def backend(request):
    """The reference on the CPU, and then each device's kernels."""
    return request.param


@pytest.fixture(scope="session", params=ON_KERNELS)
def fused(request):
    return request.param


@pytest.fixture(scope="session", params=[ON_GPU])
def gpu(request):
    return request.param


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return torch.device(request.param)
