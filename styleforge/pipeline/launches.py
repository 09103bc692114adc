"""Lists every CUDA kernel's launches, so that all can be compiled ahead and checked."""

from styleforge.engine.registry import painting_launches
from styleforge.media.nvjpeg import decoding_launches
from styleforge.media.video.yuv import conversion_launches
from styleforge.ops._samples import operator_launches
from styleforge.runtime.dry_run import Launch


def all_launches(arch: int) -> list[Launch]:
    listings = painting_launches, decoding_launches, conversion_launches, operator_launches
    return [launch for listing in listings for launch in listing(arch)]
