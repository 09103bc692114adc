"""The weight transforms of the Winograd schemes in kernels/cpu/conv/schemes.h."""

from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.ir.conv import RGB, ConvShape
from styleforge.engine.ir.reindex import RGB_BLOCK, space_to_depth_weights

PACK = 16
"""The channels in a cache line."""
MAX_CHUNK = 128
"""More channels than this are taken a chunk at a time, to keep a batch of tiles in L2."""

_THREE_TAPS: list[list[float]] = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
TRANSFORMS = {
    "three_taps": _THREE_TAPS,
    "two_taps": [row[:2] for row in _THREE_TAPS[:5]],
    "upsampled": _THREE_TAPS[:2] + _THREE_TAPS[3:],
    "strided": [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 0], [0, 0, 1]],
}
"""Each scheme's matrix G, which takes a filter g to G g Gᵀ."""


class Config(NamedTuple):
    scheme: str
    block: int
    """The factor of space-to-depth, which a layer with only three channels on one side needs."""
    in_chunk: int
    out_chunk: int


def config_for(shape: ConvShape) -> Config | None:
    inputs, outputs, *kind = shape
    block = RGB_BLOCK if RGB in (inputs, outputs) else 1
    schemes = {(3, 1, 1): "three_taps", (3, 1, 2): "upsampled", (3, 2, 1): "strided"}
    if block > 1:
        schemes = {(9, 1, 1): "three_taps", (5, 1, 1): "two_taps"}
    if tuple(kind) not in schemes or not {inputs, outputs} <= {RGB, 16, 32, 64, 128}:
        return None
    chunks = (min(channels * block**2, MAX_CHUNK) for channels in (inputs, outputs))
    return Config(schemes[shape[2:]], block, *chunks)


def transform_weights(config: Config, weight: Tensor) -> Tensor:
    """Returns the transformed weights in the order in which the kernel streams them."""
    taps = weight.detach().double()
    taps = space_to_depth_weights(taps) if config.block > 1 else taps
    matrix = taps.new_tensor(TRANSFORMS[config.scheme])
    points = torch.einsum("ia,jb,ocab->ijoc", matrix, matrix, taps).flatten(0, 1)
    points = points.unflatten(2, (-1, config.in_chunk))
    return points.unflatten(1, (-1, config.out_chunk // PACK, PACK)).permute(1, 4, 0, 2, 5, 3)
