"""A sample of the operators' kernels, known without a GPU.

Any other type, alignment, activation or filter is compiled when it is first met. Every kernel,
every storage type and every path through a kernel is here at least once.
"""

import itertools

import torch

from styleforge.ops import filtered_lrelu_kernels as lrelu
from styleforge.ops import norm
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.resampling import Axis, choose_tile
from styleforge.ops.ska import kernel as ska_kernel
from styleforge.ops.tensors import VECTOR_BYTES, real_type
from styleforge.runtime.compiler import Kernel

FORMS = [
    (dtype, VECTOR_BYTES // dtype.itemsize, channels_last)
    for dtype, channels_last in [
        (torch.float16, True),
        (torch.float16, False),
        (torch.bfloat16, True),
        (torch.float32, False),
        (torch.float64, True),
    ]
]
SHARED_BYTES = 64 * 1024
"""What a block may have on every GPU."""


def operator_kernels() -> list[Kernel]:
    return [*_norms(), *_ska(), *_filtered_lrelu()]


def _norms() -> list[Kernel]:
    kernels = []
    variants = zip(ACTIVATIONS.values(), itertools.cycle([False, True]))
    for form, (activation, is_abs) in zip(FORMS, variants, strict=True):
        wide = real_type(form[0])
        activated = (*form, wide, activation.struct)
        kernels += [
            norm.kernel("gather", "gather_moments", *form),
            norm.kernel("gather", "gather_sums", *activated),
            norm.merge_kernel(wide, norm.SUMS if is_abs else norm.MOMENTS),
            norm.kernel("group", "normalise", *activated),
            norm.kernel("group", "normalise_at_once", *activated),
            norm.kernel("group", "pool_sums", wide, wide),
            norm.kernel("group", "differentiate", *activated),
            norm.kernel("switch", "pool_scopes", is_abs, wide, wide),
            norm.kernel("switch", "switch_normalise", *form, wide, is_abs),
            norm.kernel("switch", "track_batch", wide, form[0], wide),
            norm.kernel("switch", "pool_gradients", is_abs, wide, wide),
            norm.kernel("switch", "switch_differentiate", *form, wide, is_abs),
        ]
    return kernels


def _ska() -> list[Kernel]:
    forms = [(*form, 3, form[0] == torch.float16) for form in FORMS]
    forms.append((torch.float32, 1, False, 9, False))
    return [
        ska_kernel(name, *form, *transposed)
        for form in forms
        for name, *transposed in (["aggregate", False], ["aggregate", True], ["correlate"])
    ]


def _filtered_lrelu() -> list[Kernel]:
    kernels = []
    axis = Axis(up=2, up_taps=12, down=2, down_taps=12, before=11, after=10)
    modes = itertools.cycle(["kForget", "kRecord", "kReplay"])
    for (dtype, width, channels_last), mode in zip(FORMS, modes, strict=False):
        two_d = (mode == "kReplay", mode == "kRecord") if dtype != torch.float16 else (False, False)
        tile = choose_tile(dtype, mode, axis, axis, *two_d, channels_last, SHARED_BYTES)
        assert tile
        kernels += [
            tile.kernel,
            lrelu.kernel("direct", "filter_directly", dtype, mode),
            lrelu.kernel("activation", "rectify", dtype, width, mode),
        ]
    return kernels
