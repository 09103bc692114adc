"""Compiles CUDA C++ with the NVRTC that torch's wheel brings. This needs no GPU."""

import functools
import hashlib
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import hash_tree

OLDEST_ARCH = 75


@dataclass(frozen=True)
class Kernel:
    """One `__global__` function of kernels/cuda."""

    source: str
    """Its file, relative to kernels/cuda."""
    name: str
    """Its C++ name, with any template arguments."""
    defines: tuple[str, ...] = ()
    """Macros, each as NAME=value."""
    shared_bytes: int = 0
    """Its dynamic shared memory."""
    only_for: int | None = None
    """The architecture, if the kernel uses instructions that only that one has, as on sm_90a."""


class Binary(NamedTuple):
    symbol: bytes
    parameter_sizes: tuple[int, ...]
    cubin: bytes


class Toolchain(NamedTuple):
    api: Any
    version: tuple[int, int]
    archs: list[int]
    headers: str


@functools.cache
def toolchain() -> Toolchain:
    """Returns NVRTC and its headers, or raises a StyleForgeError that says what is missing."""
    try:
        from cuda import pathfinder
        from cuda.bindings import nvrtc

        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise StyleForgeError(
            "NVRTC was not found; it comes with PyTorch's CUDA build for Linux."
        ) from error
    headers = pathfinder.find_nvidia_header_directory("cudart")
    if headers is None:
        raise StyleForgeError(
            "CUDA's headers were not found; they come with PyTorch's CUDA build for Linux."
        )
    archs = [arch for arch in nvrtc.nvrtcGetSupportedArchs()[1] if arch >= OLDEST_ARCH]
    return Toolchain(nvrtc, (major, minor), archs, headers)


def check_arch(arch: int) -> None:
    tools = toolchain()
    if arch not in tools.archs:
        known = ", ".join(f"sm_{each}" for each in tools.archs)
        raise StyleForgeError(f"The kernels cannot be built for sm_{arch}, only for {known}.")


def fingerprint(kernel: Kernel, arch: int) -> str:
    """Returns a hash of everything that the machine code depends on."""
    inputs = (kernel, _options(kernel, arch), toolchain().version, hash_tree(paths.CUDA_SOURCES))
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


def compile_kernel(kernel: Kernel, arch: int) -> Binary:
    check_arch(arch)
    tools = toolchain()
    nvrtc, name = tools.api, kernel.name.encode()
    options = [*_options(kernel, arch), f"-I{paths.CUDA_SOURCES}", f"-I{tools.headers}"]

    def call(function: Any, *arguments: Any) -> Any:
        status, *results = function(*arguments)
        if status:
            raise RuntimeError(f"{function.__name__} failed for {kernel.name}: {status.name}")
        return results[0] if results else None

    def fetch(get_size: Any, get: Any) -> bytes:
        buffer = bytearray(call(get_size, program))
        call(get, program, buffer)
        return bytes(buffer)

    source = (paths.CUDA_SOURCES / kernel.source).read_bytes()
    program = call(nvrtc.nvrtcCreateProgram, source, kernel.source.encode(), 0, [], [])
    try:
        call(nvrtc.nvrtcAddNameExpression, program, name)
        (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if failed:
            log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).rstrip(b"\0")
            raise RuntimeError(f"{kernel.name} does not compile for sm_{arch}:\n{log.decode()}")
        symbol = call(nvrtc.nvrtcGetLoweredName, program, name)
        sizes = _parameter_sizes(fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), symbol)
        return Binary(symbol, sizes, fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN))
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _parameter_sizes(ptx: bytes, symbol: bytes) -> tuple[int, ...]:
    """Reads the entry's declarations, such as `.param .u32 n` and `.param .align 8 .b8 s[24]`."""
    declarations = ptx.split(b".entry " + symbol + b"(")[1].partition(b")")[0]
    found = re.findall(rb"\.param\b.*? \.[bfsu](\d+) [^,\[\n]*(?:\[(\d+)\])?", declarations)
    return tuple(int(bits) // 8 * int(count or 1) for bits, count in found)


def _options(kernel: Kernel, arch: int) -> list[str]:
    target = f"sm_{arch}a" if kernel.only_for == arch else f"sm_{arch}"
    options = [f"--gpu-architecture={target}", "--std=c++17", *(f"-D{d}" for d in kernel.defines)]
    if toolchain().version >= (13, 0):
        # NVRTC's own cache starts the driver, after which a forked process cannot use the GPU.
        options.append("--no-cache")
    return options
