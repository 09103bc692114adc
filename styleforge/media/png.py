"""Encodes a PNG: the picture's device filters it, and threads deflate it in strips.

A strip that ends in a full flush refers to nothing before it, so the strips join into one stream.
"""

import functools
import math
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from isal import isal_zlib
from torch import Tensor

from styleforge.media import transfers
from styleforge.media.resampling import in_bands
from styleforge.runtime.threads import cores

SIGNATURE = b"\x89PNG\r\n\x1a\n"
PAETH = 4
STRIP_BYTES, SAMPLE_BYTES = 2**18, 2**15
MAX_EXCESS = 0.03
"""A file may be this much larger than zlib's level 1 would make it."""

_LEVELS = {isal_zlib: 3, zlib: 1}
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"


def start_encoding(pixels: Tensor, tags: bytes) -> transfers.Pending[bytes]:
    """Takes uint8 (H, W, 3 or 4), and the ancillary chunks that go before the pixels."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBB3x", width, height, 8, 2 if channels == 3 else 6)
    rows = F.pad(pixels.flatten(1), (channels, 0, 1, 0))
    filtered = transfers.download(
        in_bands(functools.partial(_paeth, channels), rows[1:], rows[:-1], growth=0.5)
    )

    def finish() -> bytes:
        data = _deflate(filtered().numpy())
        return b"".join([SIGNATURE, *_chunk(b"IHDR", header), tags, *data, *_chunk(b"IEND", b"")])

    return finish


def ancillary_chunks(file: bytes) -> bytes:
    """Returns what a PNG holds between its header and its pixels."""
    start = end = len(SIGNATURE) + 25
    while file[end + 4 : end + 8] != b"IDAT":
        end += 12 + int.from_bytes(file[end : end + 4], "big")
    return file[start:end]


def _paeth(step: int, rows: Tensor, above: Tensor) -> Tensor:
    """Filters rows that begin with a pixel of zeros, in bytes alone.

    Paeth's predictor is whichever of left, up and corner is nearest to left + up - corner. With the
    corner clamped between the other two, that is the one farther from it if that is at least twice
    as far, and else the corner.
    """
    left, up, corner = rows[:, :-step], above[:, step:], above[:, :-step]
    low, high = torch.minimum(left, up), torch.maximum(left, up)
    corner = torch.minimum(torch.maximum(corner, low), high)
    down, rise = corner - low, high.sub_(corner)
    filtered = rows.new_full((len(rows), 1 + left.shape[1]), PAETH)
    residual = torch.sub(rows[:, step:], corner, out=filtered[:, 1:])
    residual -= (rise >> 1).ge_(down).mul_(rise)
    residual += (down >> 1).ge_(rise).mul_(down)
    return filtered


def _deflate(rows: np.ndarray) -> list[bytes]:
    """Returns the parts of the IDAT chunks."""
    data, share = rows.reshape(-1).data, _share_for_zlib(rows)

    def strip(index: int) -> list[bytes]:
        library = zlib if math.ceil((index + 1) * share) > math.ceil(index * share) else isal_zlib
        part = data[index * STRIP_BYTES :][:STRIP_BYTES]
        return _chunk(b"IDAT", _compress(library, part))

    with ThreadPoolExecutor(cores()) as pool:
        strips = pool.map(strip, range(math.ceil(len(data) / STRIP_BYTES)))
        end = _chunk(b"IDAT", _LAST_BLOCK + struct.pack(">I", isal_zlib.adler32(data)))
        return [*_chunk(b"IDAT", _ZLIB_HEADER), *(part for each in strips for part in each), *end]


def _share_for_zlib(rows: np.ndarray) -> float:
    """Returns the share of the strips that zlib must deflate, judged by a sample. It is mostly 0.

    ISA-L is seven times as fast, but finds no repeats of three bytes. A picture has many where its
    channels change together, as they do with `keep_colors`.
    """
    step = min(math.ceil(rows.size / SAMPLE_BYTES), len(rows))
    sample = rows[step // 2 :: step].tobytes()
    excess = len(_compress(isal_zlib, sample)) / len(_compress(zlib, sample)) - 1
    return 1 - MAX_EXCESS / max(excess, MAX_EXCESS)


def _compress(library: Any, data: bytes | memoryview) -> bytes:
    compressor = library.compressobj(_LEVELS[library], zlib.DEFLATED, -zlib.MAX_WBITS)
    return compressor.compress(data) + compressor.flush(zlib.Z_FULL_FLUSH)


def _chunk(kind: bytes, data: bytes) -> list[bytes]:
    check = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return [struct.pack(">I4s", len(data), kind), data, struct.pack(">I", check)]
