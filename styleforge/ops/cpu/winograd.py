"""A convolution's weights at the points of a scheme of kernels/cpu/conv/schemes.h."""

from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops.conv_shapes import RGB, Shape
from styleforge.ops.conv_weights import RGB_BLOCK, on_blocks

LINE, MAX_CHUNK = 16, 128
"""Channels. Any more than a chunk are taken in turn, to keep a batch of tiles in L2."""

_THREE_TAPS: list[list[float]] = [
    [1 / 4, 0, 0], [-1 / 6, -1 / 6, -1 / 6], [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6], [1 / 24, -1 / 12, 1 / 6], [0, 0, 1],
]  # fmt: skip
AT_POINTS = {
    "three_taps": _THREE_TAPS,
    "two_taps": [row[:2] for row in _THREE_TAPS[:5]],
    "upsampled": _THREE_TAPS[:2] + _THREE_TAPS[3:],
    "strided": [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 0], [0, 0, 1]],
}


class Form(NamedTuple):
    """How the kernel runs a `Shape`. Three channels are too few, so it takes those in blocks."""

    scheme: str
    block: int
    in_chunk: int
    out_chunk: int


def form_of(shape: Shape) -> Form | None:
    inputs, outputs, *kind = shape
    block = RGB_BLOCK if RGB in (inputs, outputs) else 1
    schemes = {(3, 1, 1): "three_taps", (3, 1, 2): "upsampled", (3, 2, 1): "strided"}
    if block > 1:
        schemes = {(9, 1, 1): "three_taps", (5, 1, 1): "two_taps"}
    if tuple(kind) not in schemes or not {inputs, outputs} <= {RGB, 16, 32, 64, 128}:
        return None
    chunks = (min(channels * block**2, MAX_CHUNK) for channels in (inputs, outputs))
    return Form(schemes[shape[2:]], block, *chunks)


def at_points(form: Form, weight: Tensor) -> Tensor:
    """In the order in which the kernel meets them, so that they come as one stream."""
    taps = weight.detach().double()
    taps = on_blocks(taps) if form.block > 1 else taps
    matrix = taps.new_tensor(AT_POINTS[form.scheme])
    points = torch.einsum("ia,jb,ocab->ijoc", matrix, matrix, taps).flatten(0, 1)
    points = points.unflatten(2, (-1, form.in_chunk))
    return points.unflatten(1, (-1, form.out_chunk // LINE, LINE)).permute(1, 4, 0, 2, 5, 3)
