"""The HTTP route that paints the Live tab's frames, outside Gradio's queue.

The browser sends a frame only when the last has come back, so frames are dropped and never wait.
"""

import asyncio
import functools
import io
import math
import secrets
import time
import weakref

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from styleforge.errors import StyleForgeError
from styleforge.media.picture import Picture
from styleforge.media.reading import read_picture
from styleforge.media.writing import encode_image
from styleforge.pipeline.frames import FramePipeline
from styleforge.pipeline.image import ImagePipeline
from styleforge.timing.contenders import LABELS
from styleforge.timing.stopwatch import wall_clock
from styleforge.web.hosting import worker
from styleforge.web.hosting.fair_queue import FairQueue, QueueFull, address_of
from styleforge.web.hosting.runner import out_of_memory_explained

GPU_SIDE, CPU_SIDE = 1280, 384
"""The longest side of a frame."""
MAX_FRAME_BYTES = 4 * 2**20
MAX_IN_FLIGHT = 8
"""The most frames in flight across all visitors. Each delays every other use of the network."""

_feeds: weakref.WeakValueDictionary[str, "Feed"] = weakref.WeakValueDictionary()


class Feed:
    """One visitor's camera with one set of choices. It lasts while the cache holds it."""

    def __init__(self, pipeline: ImagePipeline) -> None:
        self._pipeline, self._began = FramePipeline(pipeline), time.monotonic()
        most = GPU_SIDE if pipeline.device.type == "cuda" else CPU_SIDE
        self.side = min(pipeline.options.max_side or most, most)
        self.token = secrets.token_urlsafe()
        _feeds[self.token] = self

    def paint(self, data: bytes) -> Response:
        pipeline, now = self._pipeline, time.monotonic() - self._began
        frame = read_picture(io.BytesIO(data), pipeline.media_device, self.side)

        stylizer = worker.run(lambda: pipeline.stylizer)  # Building the network is not timed.

        def timed() -> tuple[Picture, float]:
            photo = frame.to(pipeline.media_device).on_white()
            return wall_clock(lambda: pipeline.next_frame(photo, now), pipeline.device)

        painted, ms = worker.run(timed)
        ran = f"{LABELS[stylizer.backend]}, {stylizer.network} network"
        return Response(
            encode_image(painted, "frame.jpg", tagged=False),
            media_type="image/jpeg",
            headers={"X-Painted-By": ran, "X-Painted-Ms": f"{ms:.2f}"},
        )


async def _answer(queue: FairQueue, request: Request) -> Response:
    if (feed := _feeds.get(request.path_params["token"])) is None:
        return PlainTextResponse("These choices are no longer known; start again.", 404)
    data = bytearray()
    try:
        async for piece in request.stream():
            data += piece
            if len(data) > MAX_FRAME_BYTES:
                return PlainTextResponse("The frame is too large.", 413)
        address = address_of(request)
        with out_of_memory_explained():
            return await asyncio.wrap_future(queue.submit(address, lambda: feed.paint(bytes(data))))
    except QueueFull as error:
        return PlainTextResponse(str(error), 503)
    except (StyleForgeError, ClientDisconnect) as error:
        return PlainTextResponse(str(error), 400)


def route(share: float = math.inf) -> Route:
    """`share` is the most frames in flight for one address."""
    queue = FairQueue("camera frames", MAX_IN_FLIGHT, MAX_IN_FLIGHT, share)
    return Route("/live/{token}", functools.partial(_answer, queue), methods=["POST"])
