"""A warm request by stage, as the page serves it but with one run of the network for many."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from styleforge.bench import samples
from styleforge.bench.timing import Stopwatch
from styleforge.engine.easel import Easel
from styleforge.media.reading import Size
from styleforge.media.writing import encode_image, encode_preview


def time_stages(easel: Easel, size: Size) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        samples.photo(size).save(jpeg := Path(folder, "photo.jpg"), quality=90)
        runs = [_request(easel, jpeg) for _ in range(3)]
    return {stage: statistics.median(run[stage] for run in runs) for stage in runs[0]}


def _request(easel: Easel, jpeg: Path) -> dict[str, float]:
    watch = Stopwatch()
    lap = partial(watch.lap, device=easel.device)
    photo = easel.read(jpeg)
    lap("decode")
    painted = easel.paint(photo, lap)
    encode_preview(painted)
    lap("preview")
    encode_image(painted, "painted.png")
    lap("encode")
    return watch.stages_ms
