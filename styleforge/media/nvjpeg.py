"""Decodes and encodes JPEGs on a GPU, with nvJPEG through TorchCodec.

nvJPEG does not report damage. It leaves the blocks that it could not decode as its scratch memory
held them, and that is an earlier picture, perhaps another person's. So each batch follows a batch
of canaries: flat pictures of the same geometries, which overwrite that memory. A block in the
canary's colour then shows the damage.
"""

import functools
import importlib.util
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from styleforge.media import jpeg, transfers
from styleforge.media.pixels import luma
from styleforge.runtime.devices import architecture

MIN_PIXELS, MAX_PIXELS = 2**18, 2**25
"""Pillow is about as quick below these. Above them nvJPEG would keep too much memory."""
MIN_SIDE, MAX_SIDE = 64, 16384
"""The hardware decoder takes these sides."""
MAX_BATCH = 7
"""Hopper has this many hardware decoders."""
_STREAM_PRIORITY = -2
"""Torch pools its streams by priority. This keeps ours apart from any that captures a graph."""

_lock = threading.Lock()
_encoding = threading.Lock()


def encodes(device: torch.device, size: tuple[int, int]) -> bool:
    is_in_range = MIN_PIXELS <= size[0] * size[1] <= MAX_PIXELS
    is_in_range &= min(size) >= MIN_SIDE and max(size) <= MAX_SIDE
    is_wanted = os.environ.get("STYLEFORGE_NVJPEG") != "0"
    return device.type == "cuda" and is_in_range and is_wanted and _is_installed()


def decodes(device: torch.device, size: tuple[int, int]) -> bool:
    """The canaries are known to cover the scratch memory of Hopper's decoder, and of no other."""
    return encodes(device, size) and architecture(device) == 90


def decode(
    file: jpeg.Plain, device: torch.device, then: Callable[[Tensor], Tensor]
) -> Tensor | None:
    """Returns `then` of the uint8 (H, W, 3) pixels, or None if blocks are missing.

    Any thread may call this. Files that arrive together are decoded together.
    """
    with _lock:
        decoder = _decoder(device)
    return decoder.submit(_Request(file, then, Future())).result()


def start_encoding(rgb: Tensor, quality: int, tags: bytes) -> transfers.Pending[bytes]:
    """Encodes uint8 (H, W, 3) as 4:4:4. `tags` are the segments that go before the tables."""
    from torchcodec.encoders import JpegEncoder

    ready = transfers.when_ready(rgb.permute(2, 0, 1).contiguous(), device := rgb.device)

    def finish() -> bytes:
        planes = ready()
        # TorchCodec would take half a second to make an encoder for each concurrent call.
        with _encoding, torch.cuda.stream(_encoding_stream(device)):
            encoded = transfers.download(JpegEncoder(planes).to_tensor(quality=quality))
        file = encoded().numpy().data
        _, own_tags = next(jpeg.segments(bytes(file[:64])))
        return b"".join([jpeg.START, tags, file[len(jpeg.START) + len(own_tags) :]])

    return finish


class _Request(NamedTuple):
    file: jpeg.Plain
    then: Callable[[Tensor], Tensor]
    answer: Future[Tensor | None]


class _Decoder:
    """Decodes on one thread, so that nothing comes between the canaries and their batch."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device, _STREAM_PRIORITY)
        self._thread = ThreadPoolExecutor(1, "nvjpeg")
        self._waiting: deque[_Request] = deque()

    def submit(self, request: _Request) -> Future[Tensor | None]:
        self._waiting.append(request)
        self._thread.submit(self._next_batch)
        return request.answer

    def _next_batch(self) -> None:
        batch: list[_Request] = []
        pixels = 0
        while self._waiting and len(batch) < MAX_BATCH:
            width, height, _ = self._waiting[0].file.geometry
            if (pixels := pixels + width * height) > 2 * MAX_PIXELS:
                break
            batch.append(self._waiting.popleft())
        if batch:
            self._answer(batch)

    def _answer(self, batch: list[_Request]) -> None:
        try:
            with torch.cuda.stream(self._stream):
                pictures = self._decode(batch)
        except Exception as error:
            if len(batch) == 1:
                batch[0].answer.set_exception(error)
                return
            for request in batch:  # Only the file that caused it may fail.
                self._answer([request])
        else:
            for request, picture in zip(batch, pictures, strict=True):
                request.answer.set_result(picture)

    def _decode(self, batch: list[_Request]) -> list[Tensor | None]:
        from torchcodec.decoders import decode_jpeg

        def run(files: list[bytearray]) -> list[Tensor]:
            data = [torch.frombuffer(file, dtype=torch.uint8) for file in files]
            return decode_jpeg(data, device=self._device, mode="RGB")

        colour = run([jpeg.flat(each.file.geometry) for each in batch])[0][:, :1, :1].clone()
        decoded = run([each.file.data for each in batch])
        gaps = torch.stack([(planes[:, ::4, ::4] == colour).all(0).any() for planes in decoded])
        pictures = [
            each.then(_smooth_chroma(planes, each.file.geometry.subsampling).permute(1, 2, 0))
            for each, planes in zip(batch, decoded, strict=True)
        ]
        # `tolist` waits for the stream, so any other may then read the pictures.
        return [None if gap else each for gap, each in zip(gaps.tolist(), pictures, strict=True)]


def _smooth_chroma(planes: Tensor, subsampling: tuple[int, int]) -> Tensor:
    """Interpolates the chroma as libjpeg does. nvJPEG repeats each sample, which shows as steps."""
    if subsampling == (1, 1):
        return planes
    rgb = planes.float()
    light = luma(rgb, 0)
    samples = F.avg_pool2d(rgb.sub_(light)[None], subsampling, ceil_mode=True)
    chroma = F.interpolate(samples, scale_factor=subsampling, mode="bilinear")
    return chroma[0, :, : rgb.shape[1], : rgb.shape[2]].add_(light).clamp_(0, 255).round_().byte()


@functools.cache
def _is_installed() -> bool:
    """TorchCodec needs torch 2.11, and has nvJPEG only in a build for the same CUDA."""
    if torch.__version__ < "2.11" or not importlib.util.find_spec("torchcodec"):
        return False
    if not (torch.version.cuda or "").startswith("13."):
        return False
    import torchcodec

    return "+cu13" in torchcodec.__version__


@functools.cache
def _decoder(device: torch.device) -> _Decoder:
    return _Decoder(device)


@functools.cache
def _encoding_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device, _STREAM_PRIORITY)
