"""Measures video: the flicker, the speed of single frames and whole clips, and the memory."""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import Any

import torch

from styleforge import networks, paths
from styleforge.bench import samples
from styleforge.bench.steadiness import measure_steadiness, measure_unpainted
from styleforge.engine.frames import FrameStylizer
from styleforge.media.finding import find_images
from styleforge.media.picture import Picture
from styleforge.media.pixels import to_batch
from styleforge.media.reading import Size, read_image
from styleforge.media.video.clip import Clip
from styleforge.pipeline.clip import paint_video
from styleforge.pipeline.frames import FramePipeline
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.memory import resident_memory
from styleforge.runtime.threads import cores
from styleforge.styles.store import bundled_styles
from styleforge.timing.measure import time_painters

RATE = 30
FRAMES = 90
"""The number of frames in the short clip. The long one has ten times as many."""
PAN = 120
"""The clip pans this many pixels, and then back."""


def time_video(device: torch.device, say: Callable[[str], None]) -> dict[str, Any]:
    """Runs all the video benchmarks. A CPU gets smaller pictures, and only one style."""
    on_gpu = device.type == "cuda"
    size, side = ((1920, 1080), 640) if on_gpu else ((320, 180), 384)
    styles = bundled_styles() if on_gpu else bundled_styles()[:1]
    say("Measuring flicker.")
    photos = [to_batch(read_image(file, side)).to(device) for file in find_images(paths.PHOTOS)]
    steadiness = {name: measure_steadiness(styles, name, photos) for name in networks.NAMES}
    say("Painting a short clip and a long one.")
    return {
        "styles": len(styles),
        "steadiness": {"unpainted": measure_unpainted(photos), **steadiness},
        "width": size[0],
        "height": size[1],
        "cores": cores(),
        "frame_ms": time_frames(size, device),
        "clips": [time_clip(size, frames, device) for frames in (FRAMES, 10 * FRAMES)],
    }


def time_frames(size: Size, device: torch.device) -> dict[str, float]:
    """Times the network alone on one frame, with running moments as in a video."""
    style, network = bundled_styles()[0], networks.for_video()
    painters = {
        backend: FrameStylizer(style, network=network, backend=backend, device=device)
        for backend in (["torch"] if unavailable_reason(device) else ["torch", "fused"])
    }
    _, timings = time_painters(painters, samples.pixels(size, device), 2)
    return {name: timing.median_ms for name, timing in timings.items()}


def time_clip(size: Size, frames: int, device: torch.device) -> dict[str, Any]:
    """Times a clip from file to file, in a new process so that the memory is this clip's alone."""
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as process:
        _write_pan(source := Path(folder, "pan.mp4"), size, frames)
        return process.submit(_paint, source, device).result()


def _write_pan(path: Path, size: Size, frames: int) -> None:
    from styleforge.media.video.writing import start_frame, writing

    scene = to_batch(samples.photo((size[0] + PAN, size[1])))[0]
    views = [start_frame(Picture(scene[:, x : x + size[0]]))() for x in range(0, PAN + 1, 4)]
    views += views[-2:0:-1]
    tick = Fraction(1, RATE)
    with writing(path, Clip(iter([]), size, None, 1 / tick, tick, None, {}, [])) as writer:
        for index in range(frames):
            writer.write(views[index % len(views)], index * tick, tick)


def _paint(source: Path, device: torch.device) -> dict[str, Any]:
    pipeline = ImagePipeline(bundled_styles()[0], PaintOptions(device=device))
    reports = paint_video(source, source.with_name("painted.mp4"), pipeline)
    next(reports)  # The first frame includes the set-up, and is not timed.
    began, resident = time.perf_counter(), 0
    for report in reports:
        frames, resident = report.frames, max(resident, resident_memory() or 0)
    seconds = time.perf_counter() - began
    on_gpu = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else 0
    return {
        "frames": frames,
        "frames_a_second": round((frames - 1) / seconds, 1),
        "encoder_frames_a_second": round((frames - 1) / _encoder_seconds(source, pipeline), 1),
        "host_mb": round(resident / 1e6) or None,
        "gpu_mb": round(on_gpu / 1e6) or None,
    }


def _encoder_seconds(source: Path, stills: ImagePipeline) -> float:
    """Times the encoder alone on the same painted frames, which are first gathered in memory."""
    from styleforge.media.video.reading import open_clip
    from styleforge.media.video.writing import start_frame, writing

    pipeline = FramePipeline(stills)
    with open_clip(source) as clip:
        frames = [
            (start_frame(pipeline.next_frame(stage(pipeline.media_device), at))(), at, duration)
            for stage, at, duration in clip.frames
        ]
        began = time.perf_counter()
        with writing(source.with_name("encoded.mp4"), clip) as writer:
            for frame in frames:
                writer.write(*frame)
    return time.perf_counter() - began
