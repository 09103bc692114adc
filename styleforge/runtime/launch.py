"""Loads kernels onto a GPU, and launches them on torch's current stream."""

import ctypes
import functools
import threading
from collections.abc import Callable, Iterable
from typing import Any

import torch

from styleforge.runtime import cache, dry_run, plans
from styleforge.runtime.arguments import Argument, Signature, has_tensor_map, pointers
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import Limits, architecture, gpu_limits

_BUFFER, _BUFFER_SIZE = 1, 2
"""The driver's keys for passing all of a kernel's arguments as one run of bytes."""
_Extra: Any = ctypes.c_void_p * 5


class _ArgumentBuffer:
    """A kernel's packed arguments. Each slot is a pointer's offset and its tensor's index."""

    def __init__(self, packed: bytes, slots: Iterable[tuple[int, int]] = ()) -> None:
        self._words = (ctypes.c_uint64 * -(-len(packed) // 8))()
        ctypes.memmove(self._words, packed, len(packed))
        self._slots = [(offset // 8, index) for offset, index in slots]
        self._size = ctypes.c_size_t(len(packed))
        words, size = map(ctypes.addressof, (self._words, self._size))
        self._extra = _Extra(_BUFFER, words, _BUFFER_SIZE, size, None)
        self.extra = ctypes.addressof(self._extra)
        """The argument of this name for `cuLaunchKernelEx`."""

    def point_at(self, tensors: list[torch.Tensor]) -> None:
        for word, index in self._slots:
            self._words[word] = tensors[index].data_ptr()


class Function:
    """A kernel that is loaded on one GPU. Get it from `load`."""

    def __init__(self, kernel: Kernel, device: torch.device) -> None:
        from cuda.bindings import driver

        self._driver, self._name, self._device = driver, kernel.name, device
        self._shared = kernel.shared_bytes
        self._configure = functools.lru_cache(maxsize=256)(self._configuration)
        self.resident_blocks = functools.cache(self._resident_blocks)
        binary = cache.fetch(kernel, architecture(device))
        self._signature = Signature(kernel.name, binary.parameter_sizes)
        self._call(driver.cuInit, 0)
        self._context = self._call(
            driver.cuDevicePrimaryCtxRetain, self._call(driver.cuDeviceGet, device.index)
        )
        module = self._call_in_context(driver.cuModuleLoadData, binary.cubin)
        self._handle = self._call_in_context(driver.cuModuleGetFunction, module, binary.symbol)
        if self._shared:
            limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._call_in_context(driver.cuFuncSetAttribute, self._handle, limit, self._shared)

    def launch(
        self,
        grid: int,
        block: int | tuple[int, int],
        *arguments: Argument,
        cluster: int = 1,
        pdl: bool = False,
    ) -> None:
        """Queues the kernel. Nothing here waits or allocates, so a CUDA graph can capture it.

        `cluster` is the number of blocks in a thread block cluster. `pdl` asks for programmatic
        dependent launch where the GPU has it; kernels/cuda/common/hopper.cuh gives its rules.
        """
        configuration = self._configure(grid, block, cluster, pdl, _stream(self._device.index))
        self._call_in_context(self._launch, configuration, arguments)
        if recording := plans.recorder():
            configure = functools.partial(self._configuration, grid, block, cluster, pdl)
            slots = [(at, recording.index(x)) for at, x in pointers(arguments, self._device)]
            buffer = _ArgumentBuffer(self._signature.pack(arguments, self._device), slots)
            recording.add(self._relaunch(configure, buffer))

    def _relaunch(
        self, configure: Callable[[int], Any], buffer: _ArgumentBuffer
    ) -> Callable[[list[torch.Tensor]], None]:
        """Returns a plan's step, which launches with the same bytes except for the pointers."""
        launch, configuration = self._driver.cuLaunchKernelEx, functools.lru_cache(8)(configure)
        lock, index = threading.Lock(), self._device.index

        def relaunch(tensors: list[torch.Tensor]) -> None:
            with lock:  # The driver reads the buffer without the GIL.
                buffer.point_at(tensors)
                config = configuration(_stream(index))
                self._call_in_context(launch, config, self._handle, 0, buffer.extra)

        return relaunch

    def _launch(self, configuration: Any, arguments: tuple[Argument, ...]) -> Any:
        launch = self._driver.cuLaunchKernelEx
        if any(map(has_tensor_map, arguments)):  # Only the driver knows where it aligns those.
            each = self._signature.pack_each(arguments, self._device)
            addresses = (ctypes.c_char_p * len(each))(*each)
            return launch(configuration, self._handle, ctypes.addressof(addresses), 0)
        buffer = _ArgumentBuffer(self._signature.pack(arguments, self._device))
        return launch(configuration, self._handle, 0, buffer.extra)

    def _resident_blocks(self, threads: int) -> int:
        """Returns how many blocks of this size the whole GPU runs at once."""
        occupancy = self._driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
        each = self._call_in_context(occupancy, self._handle, threads, self._shared)
        return each * gpu_limits(self._device).processors

    def _configuration(
        self, grid: int, block: int | tuple[int, int], cluster: int, pdl: bool, stream: int
    ) -> Any:
        driver = self._driver
        names, attributes = driver.CUlaunchAttributeID, []
        if cluster > 1:
            attributes.append(attribute := driver.CUlaunchAttribute())
            attribute.id = names.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            sides = attribute.value.clusterDim
            sides.x, sides.y, sides.z = cluster, 1, 1
        if pdl and gpu_limits(self._device).has_pdl:
            attributes.append(attribute := driver.CUlaunchAttribute())
            attribute.id = names.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            attribute.value.programmaticStreamSerializationAllowed = 1
        result = driver.CUlaunchConfig()
        result.gridDimX, result.gridDimY, result.gridDimZ = grid, 1, 1
        result.blockDimX, result.blockDimY = block if isinstance(block, tuple) else (block, 1)
        result.blockDimZ, result.sharedMemBytes = 1, self._shared
        result.hStream = driver.CUstream(stream)
        result.attrs, result.numAttrs = attributes, len(attributes)
        return result

    def _call_in_context(self, function: Any, *arguments: Any) -> Any:
        if int(self._driver.cuCtxGetCurrent()[1]) == int(self._context):
            return self._call(function, *arguments)
        # A new thread has no context until torch needs one, and may have another GPU's after that.
        self._call(self._driver.cuCtxPushCurrent, self._context)
        try:
            return self._call(function, *arguments)
        finally:
            self._driver.cuCtxPopCurrent()

    def _call(self, function: Any, *arguments: Any) -> Any:
        status, *results = function(*arguments)
        if status:
            what = function.__name__.lstrip("_")
            raise RuntimeError(f"{what} failed for {self._name}: {status.name}")
        return results[0] if results else None


def _stream(device_index: int) -> int:
    """Returns the current stream's handle. The public way builds an object, for microseconds."""
    return torch._C._cuda_getCurrentRawStream(device_index)


@functools.cache
def load(kernel: Kernel, device: torch.device) -> Function | dry_run.RecordingFunction:
    """Returns `kernel` loaded on `device`, which names its index as a tensor's device does."""
    return dry_run.RecordingFunction(kernel) if device == dry_run.META else Function(kernel, device)


def limits(device: torch.device) -> Limits:
    """Returns the limits of the GPU, or those that a dry run assumes."""
    return dry_run.active.get().limits if device == dry_run.META else gpu_limits(device)
