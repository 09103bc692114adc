"""Records the kernels that some code would launch, without running them and without a GPU.

The code runs as it always does, but on meta tensors. So the list cannot differ from what is
launched for real.
"""

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

import torch

from styleforge.runtime.arguments import Argument, pack
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import Limits

META = torch.device("meta")


class Launch(NamedTuple):
    kernel: Kernel
    argument_sizes: tuple[int, ...]


class DryRun(NamedTuple):
    limits: Limits
    launches: list[Launch]


active: ContextVar[DryRun] = ContextVar("dry run")


def is_active() -> bool:
    return not torch.compiler.is_dynamo_compiling() and active.get(None) is not None


@contextlib.contextmanager
def record_launches(limits: Limits) -> Iterator[list[Launch]]:
    """Yields a list that collects each launch on meta tensors, as a GPU with `limits` gets it."""
    token = active.set(run := DryRun(limits, []))
    try:
        yield run.launches
    finally:
        active.reset(token)


def kernels_of(launches: Iterable[Launch]) -> list[Kernel]:
    """Returns each kernel once, in the order of its first launch."""
    return list(dict.fromkeys(launch.kernel for launch in launches))


class RecordingFunction(NamedTuple):
    """Stands in for a loaded kernel during a dry run."""

    kernel: Kernel

    def launch(
        self,
        grid: int,
        block: int | tuple[int, int],
        *arguments: Argument,
        cluster: int = 1,
        pdl: bool = False,
    ) -> None:
        sizes = tuple(len(pack((argument,), META)) for argument in arguments)
        active.get().launches.append(Launch(self.kernel, sizes))

    def resident_blocks(self, threads: int) -> int:
        return active.get().limits.processors
