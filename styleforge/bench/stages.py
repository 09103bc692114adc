"""Times a warm request's stages as the web app serves it, but with only one run of the network."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from styleforge.bench import samples
from styleforge.media.reading import Size
from styleforge.media.writing import encode_image, encode_preview
from styleforge.pipeline.image import ImagePipeline
from styleforge.timing.stopwatch import Stopwatch


def time_stages(pipeline: ImagePipeline, size: Size) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        samples.photo(size).save(jpeg := Path(folder, "photo.jpg"), quality=90)
        runs = [_request(pipeline, jpeg) for _ in range(3)]
    return {stage: statistics.median(run[stage] for run in runs) for stage in runs[0]}


def _request(pipeline: ImagePipeline, jpeg: Path) -> dict[str, float]:
    watch = Stopwatch()
    lap = partial(watch.lap, device=pipeline.device)
    photo = pipeline.read(jpeg)
    lap("decode")
    painted = pipeline(photo, lap)
    encode_preview(painted)
    lap("preview")
    encode_image(painted, "painted.png")
    lap("encode")
    return watch.stages_ms
