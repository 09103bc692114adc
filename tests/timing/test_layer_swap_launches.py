"""The kernels that are compiled ahead for Compare's layer swap."""

import random

import pytest

from styleforge.pipeline.launches import layer_swap_launches, layer_swap_launches_at
from styleforge.runtime.devices import Limits
from styleforge.runtime.dry_run import kernels_of

SIZES = [(1, 1), (4096, 1), (70, 45), (1001, 777), (1024, 750)]


@pytest.mark.parametrize(("arch", "processors"), [(75, 40), (90, 132), (120, 94)])
def test_no_size_needs_another_kernel(arch, processors):
    rng = random.Random(arch)
    sizes = [(int(4097 ** rng.random()), int(4097 ** rng.random())) for _ in range(40)]
    sizes += [(rng.randint(1, 4096), rng.randint(1, 4096)) for _ in range(20)]
    met = layer_swap_launches_at(SIZES + sizes, Limits.of(arch, processors))
    assert len(kernels_of(met)) > 30
    assert set(kernels_of(met)) <= set(kernels_of(layer_swap_launches(arch)))
