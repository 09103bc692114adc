"""Loading kernels onto a GPU, and launching them on torch's current stream."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import torch

from styleforge.runtime import cache
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import architecture

Argument = torch.Tensor | None | int | float | tuple[int, ...]
"""A pointer, a null pointer, an `int`, a `float`, or a struct of `int`s."""


class Function:
    """A kernel that is loaded on one GPU. Get it from `load`."""

    def __init__(self, kernel: Kernel, device: torch.device) -> None:
        from cuda.bindings import driver

        self._driver, self._name, self._device = driver, kernel.name, device
        self._resident: dict[int, int] = {}
        binary = cache.fetch(kernel, architecture(device))
        self._call(driver.cuInit, 0)
        self._context = self._call(
            driver.cuDevicePrimaryCtxRetain, self._call(driver.cuDeviceGet, device.index)
        )
        with self._in_context():
            module = self._call(driver.cuModuleLoadData, binary.cubin)
            self._handle = self._call(driver.cuModuleGetFunction, module, binary.symbol)

    def resident_blocks(self, threads: int) -> int:
        """How many blocks of this size the whole GPU runs at once."""
        if threads not in self._resident:
            occupancy = self._driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
            with self._in_context():
                each = self._call(occupancy, self._handle, threads, 0)
            processors = torch.cuda.get_device_properties(self._device).multi_processor_count
            self._resident[threads] = each * processors
        return self._resident[threads]

    def launch(self, grid: tuple[int, int], block: tuple[int, int], *arguments: Argument) -> None:
        """Queue the kernel. Nothing here waits or allocates, so a CUDA graph can capture it."""
        values = [self._marshal(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        stream = torch.cuda.current_stream(self._device).cuda_stream
        shape = (*grid, 1, *block, 1)
        with self._in_context():
            launch = self._driver.cuLaunchKernel
            self._call(launch, self._handle, *shape, 0, stream, ctypes.addressof(pointers), 0)

    def _marshal(self, argument: Argument) -> Any:
        if argument is None:
            return ctypes.c_void_p()
        if isinstance(argument, torch.Tensor):
            if argument.device != self._device:
                raise ValueError(
                    f"{self._name} runs on {self._device}, but got a tensor on {argument.device}"
                )
            return ctypes.c_void_p(argument.data_ptr())
        if isinstance(argument, float):
            return ctypes.c_float(argument)
        fields = argument if isinstance(argument, tuple) else (argument,)
        if min(fields) < -(2**31) or max(fields) >= 2**31:  # ctypes would wrap it in silence
            raise OverflowError(f"{self._name} got {argument}, which does not fit an int")
        return (ctypes.c_int * len(fields))(*fields)

    @contextlib.contextmanager
    def _in_context(self) -> Iterator[None]:
        # A new thread has no context until torch needs one, and may have another GPU's after that.
        self._call(self._driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self._driver.cuCtxPopCurrent()

    def _call(self, function: Any, *arguments: Any) -> Any:
        status, *results = function(*arguments)
        if status:
            raise RuntimeError(f"{function.__name__} failed for {self._name}: {status.name}")
        return results[0] if results else None


@functools.cache
def load(kernel: Kernel, device: torch.device) -> Function:
    """`kernel` on `device`, which names its index as a tensor's device does."""
    return Function(kernel, device)
