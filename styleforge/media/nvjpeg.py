"""Decodes and encodes JPEGs on a GPU, with nvJPEG through TorchCodec.

nvJPEG does not report damage. It leaves the blocks that it could not decode as its scratch memory
held them, and that is an earlier picture, perhaps another person's. So each batch follows a batch
of canaries: flat pictures that overwrite that memory. A block in the canary's colour then shows the
damage. A batch has one geometry, so that its memory has the same layout in any order of decoding.

The canaries miss damage within the last MCU, whose pixels then vary from one decoding to the next.
So a process that reads several people's pictures must call `stop_decoding`.
"""

import functools
import importlib.util
import math
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import torch
from torch import Tensor

from styleforge.media import jpeg, transfers
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import Limits, architecture
from styleforge.runtime.dry_run import META, Launch, record_launches
from styleforge.runtime.launch import load

MIN_PIXELS, MAX_PIXELS = 2**18, 2**25
"""Below this range Pillow is about as quick. Above it nvJPEG would keep too much memory."""
MIN_SIDE, MAX_SIDE = 64, 16384
"""The hardware decoder takes these sides."""
MAX_BATCH = 7
"""Hopper has this many hardware decoders."""
THREADS = 256
_OWN_HEAD_BYTES = 20
"""nvJPEG's files begin with the start marker and a JFIF segment, which ours replace."""


@dataclass(eq=False)
class _Request:
    file: jpeg.Plain
    device: torch.device
    then: Callable[[Tensor], Tensor]
    answer: Future[Tensor | None]


_waiting: list[_Request] = []
_decoding = threading.Lock()
"""This lock keeps other decodings from running between the canaries and their batch."""
_encoding = threading.Lock()
_may_decode = True


def stop_decoding() -> None:
    """Leaves all decoding in this process to Pillow. Encoding stays on the GPU."""
    global _may_decode
    _may_decode = False


def encodes(device: torch.device, size: tuple[int, int]) -> bool:
    is_in_range = MIN_PIXELS <= size[0] * size[1] <= MAX_PIXELS
    is_in_range &= min(size) >= MIN_SIDE and max(size) <= MAX_SIDE
    is_wanted = os.environ.get("STYLEFORGE_NVJPEG") != "0"
    return device.type == "cuda" and is_in_range and is_wanted and _is_installed()


def decodes(device: torch.device, size: tuple[int, int]) -> bool:
    """The canaries are known to cover the scratch memory of Hopper's decoder, and of no other."""
    is_possible = _may_decode and encodes(device, size)
    return is_possible and architecture(device) == 90 and not unavailable_reason(device)


def decode(
    file: jpeg.Plain, device: torch.device, then: Callable[[Tensor], Tensor]
) -> Tensor | None:
    """Returns `then` of the uint8 (H, W, 3) pixels, or None if blocks are missing.

    Any thread may call this. Files of one geometry that arrive together are decoded together.
    """
    _waiting.append(request := _Request(file, device, then, Future()))
    try:
        with _decoding, torch.cuda.stream(transfers.side_stream(device, "decoding")):
            if not request.answer.done():  # An earlier thread's batch may have taken it along.
                _answer(_batch_with(request))
    finally:
        _waiting.remove(request)
    return request.answer.result()


def start_encoding(rgb: Tensor, quality: int, tags: bytes) -> transfers.Pending[memoryview]:
    """Encodes uint8 (H, W, 3) as 4:4:4. `tags` are the segments that go before the tables."""
    from torchcodec.encoders import JpegEncoder

    planes, head = rgb.permute(2, 0, 1).contiguous(), jpeg.START + tags
    stream = transfers.side_stream(planes.device, "encoding")  # TorchCodec waits for its stream.
    ready = torch.cuda.current_stream(planes.device).record_event()

    def finish() -> memoryview:
        # TorchCodec would take half a second to make an encoder for each concurrent call.
        with _encoding, torch.cuda.stream(stream):
            stream.wait_event(ready)
            body = JpegEncoder(planes).to_tensor(quality=quality)[_OWN_HEAD_BYTES:]
            file = transfers.staging(len(head) + len(body), device=planes.device)
            file[len(head) :].copy_(body)
        data = file.numpy().data
        data[: len(head)] = head
        return data

    return finish


def decoding_launches(arch: int) -> list[Launch]:
    with record_launches(Limits.of(arch)) as launches:
        planes = torch.empty(3, MIN_SIDE, MIN_SIDE, dtype=torch.uint8, device=META)
        _finish_decoding(planes, planes, (2, 2), planes.new_zeros(1, dtype=torch.int32))
    return launches


def _batch_with(first: _Request) -> list[_Request]:
    geometry = first.file.geometry
    alike = [
        each
        for each in dict.fromkeys([first, *_waiting])
        if (each.device, each.file.geometry) == (first.device, geometry) and not each.answer.done()
    ]
    return alike[: min(MAX_BATCH, 2 * MAX_PIXELS // (geometry.width * geometry.height))]


def _answer(batch: list[_Request]) -> None:
    try:
        pictures = _decode(batch)
    except Exception as error:
        if len(batch) == 1:
            batch[0].answer.set_exception(error)
            return
        for request in batch:  # Only the file that caused it may fail.
            _answer([request])
    else:
        for request, picture in zip(batch, pictures, strict=True):
            request.answer.set_result(picture)


def _decode(batch: list[_Request]) -> list[Tensor | None]:
    from torchcodec.decoders import decode_jpeg

    def run(files: list[bytearray]) -> list[Tensor]:
        data = [torch.frombuffer(file, dtype=torch.uint8) for file in files]
        return decode_jpeg(data, device=batch[0].device, mode="RGB")

    geometry = batch[0].file.geometry
    canary = run([jpeg.flat(geometry)] * len(batch))[0]
    decoded = run([each.file.data for each in batch])
    gaps = decoded[0].new_zeros(len(batch), dtype=torch.int32)
    pictures = [
        each.then(_finish_decoding(planes, canary, geometry.subsampling, gap))
        for each, planes, gap in zip(batch, decoded, gaps, strict=True)
    ]
    # `tolist` waits for the stream, so any other may then read the pictures.
    return [None if gap else each for gap, each in zip(gaps.tolist(), pictures, strict=True)]


def _finish_decoding(
    planes: Tensor, canary: Tensor, subsampling: tuple[int, int], has_gap: Tensor
) -> Tensor:
    _, height, width = planes.shape
    pixels = planes.new_empty(height, width, 3)
    inputs = [(each.contiguous(), height, width) for each in (planes, canary)]
    load(Kernel("jpeg.cu", "finish_decoding"), planes.device).launch(
        math.ceil(height * width / THREADS), THREADS, *inputs, *subsampling, pixels, has_gap
    )
    return pixels


@functools.cache
def _is_installed() -> bool:
    """TorchCodec needs torch 2.11, and has nvJPEG only in a build for the same CUDA."""
    if torch.__version__ < "2.11" or not importlib.util.find_spec("torchcodec"):
        return False
    if not (torch.version.cuda or "").startswith("13."):
        return False
    import torchcodec

    return "+cu13" in torchcodec.__version__
