"""Lists every CUDA kernel's launches, so that all can be compiled ahead and checked."""

from styleforge.engine.registry import painting_launches
from styleforge.media.nvjpeg import decoding_launches
from styleforge.ops._samples import operator_launches
from styleforge.runtime.dry_run import Launch


def all_launches(arch: int) -> list[Launch]:
    return [*painting_launches(arch), *decoding_launches(arch), *operator_launches(arch)]
