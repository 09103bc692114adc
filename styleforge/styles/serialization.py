"""Pickles styles, and whatever holds styles or tensors, for another process.

multiprocessing would pickle them itself, but would move each tensor into shared memory, at the
cost of a file descriptor.
"""

import io
import pickle
from typing import Any

import torch

from styleforge import paths
from styleforge.styles.convolutions import Convolutions, file_name, read_convolutions


def pack(contents: object) -> bytes:
    _Packer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(contents)
    return file.getvalue()


def unpack(data: bytes) -> Any:
    """Unpickles the output of `pack`. It must never be given a visitor's bytes."""
    return pickle.loads(data)


class _Packer(pickle.Pickler):
    def reducer_override(self, item: object) -> Any:
        if isinstance(item, Convolutions) and item.is_bundled:  # Both processes have the file.
            return _find_bundled, (item.network, item.digest)
        # NumPy pickles far faster than torch does.
        if type(item) is torch.Tensor and item.is_contiguous():
            return torch.from_numpy, (item.numpy(),)
        return NotImplemented


def _find_bundled(network: str, digest: str) -> Convolutions:
    return read_convolutions(paths.MODELS / file_name(network, digest), network, digest)
