"""A pool of buffers for the CPU's feature maps. Page faults would cost a fifth of the time."""

import math
import weakref
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

LINE_BYTES = 64
MAX_IDLE_BYTES = 300 * 2**20
"""This holds all the maps of a 1024×768 picture, and the most frequent sizes of larger ones."""

Block: TypeAlias = npt.NDArray[np.uint8]

# The oldest is first. There is no lock, since a finaliser may return a block during any statement.
_idle: dict[int, Block] = {}


def empty(*shape: int) -> Tensor:
    """Returns an uninitialised float32 tensor that begins on a cache line."""
    size = torch.float32.itemsize * math.prod(shape)
    block = _take(size + LINE_BYTES)
    start = -block.ctypes.data % LINE_BYTES
    used = block[start : start + size]
    weakref.finalize(used, _give_back, block)
    return torch.from_numpy(used).view(torch.float32).view(shape)


def release() -> None:
    _idle.clear()


def _take(size: int) -> Block:
    for key, block in reversed(_idle.copy().items()):
        if block.size == size and _idle.pop(key, None) is not None:
            return block
    return np.empty(size, np.uint8)  # Unlike PyTorch, NumPy asks for huge pages.


def _give_back(block: Block) -> None:
    if block.size <= MAX_IDLE_BYTES:
        _idle[id(block)] = block
    held = 0
    for key, each in reversed(_idle.copy().items()):
        if (held := held + each.size) > MAX_IDLE_BYTES:
            _idle.pop(key, None)
