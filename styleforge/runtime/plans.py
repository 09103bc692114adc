"""Launch plans: a function's checks, planning and packing run once for each kind of call.

A `planned` function is recorded on its first call with each combination of shapes, strides, types,
alignments and options. Later calls replay the record, which allocates the results, fills in the
pointers and launches.

Such a function may read its tensors' properties, but not their values. Apart from launching
kernels, it may change or make tensors only through `allocated` and `step`. If it uses a tensor that
was made in another way, it gets no plan and runs in full each time.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from numbers import Number
from typing import Any, NamedTuple, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cuda  # type: ignore[attr-defined]
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

P = ParamSpec("P")
T = TypeVar("T")

MAX_PLANS = 1024
"""Each function keeps this many plans, the most recently used. A plan holds no tensor."""
ALIGNMENT = 16
"""Kernels are chosen by their pointers' alignment up to this many bytes, the widest load."""

_Step = Callable[[list[Tensor]], object]
"""A step reads the call's tensors so far, the inputs first, and appends those that it makes."""

_is_on_gpu = operator.attrgetter("is_cuda")
_TENSORS = {Tensor, torch.nn.Parameter}
_SCALARS = {type(None), bool, int, float, str}


class _Index(int):
    """Stands for the tensor at this place among a call's tensors."""


class _Plan(NamedTuple):
    steps: list[_Step]
    result: Any

    def replay(self, tensors: list[Tensor]) -> Any:
        for each in self.steps:
            each(tensors)
        return _fill(self.result, tensors)


class Recorder:
    """Collects the steps of one call."""

    def __init__(self, inputs: list[Tensor]) -> None:
        self.steps: list[_Step] = []
        self.is_complete = True
        self._tensors = inputs.copy()  # No tensor's id can be reused while this list holds it.

    def index(self, tensor: Tensor) -> int:
        for index, known in enumerate(self._tensors):
            if known is tensor:
                return _Index(index)
        self.is_complete = False
        return _Index(0)

    def template(self, value: Any) -> Any:
        """Returns `value` with an index in place of each tensor."""
        if type(value) in (tuple, list):
            return type(value)(map(self.template, value))
        return self.index(value) if isinstance(value, Tensor) else value

    def add(self, step: _Step, made: Iterable[Tensor] = ()) -> None:
        self.steps.append(step)
        self._tensors += made


_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def recorder() -> Recorder | None:
    """Returns the recorder of the call that this thread is in, if there is one."""
    return None if is_dynamo_compiling() else _recorder.get()


def planned(function: Callable[P, T]) -> Callable[P, T]:
    """Gives `function` plans for its eager calls on plain CUDA tensors. Other calls run it in full.

    A call from another planned function becomes a part of that one's plan.
    """

    @functools.lru_cache(maxsize=MAX_PLANS)
    def slot(key: tuple[Any, ...]) -> list[_Plan | None]:
        return []

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_dynamo_compiling() or _recorder.get() or _is_intercepted():
            return function(*args, **kwargs)
        key: list[Any] = [torch.is_grad_enabled(), *kwargs]
        tensors: list[Tensor] = []
        if not _describe((*args, *kwargs.values()), key, tensors, {}) or not tensors:
            return function(*args, **kwargs)
        found = slot(tuple(key))
        if not found:
            result, plan = _record(functools.partial(function, *args, **kwargs), tensors)
            found[:] = [plan]
            return result
        if (plan := found[0]) is None:
            return function(*args, **kwargs)
        if profiler._is_profiler_enabled:
            with profiler.record_function(f"styleforge::{function.__name__}"):
                return plan.replay(tensors)
        return plan.replay(tensors)

    return call


def allocated(tensor: Tensor) -> Tensor:
    """Returns a new, uninitialised tensor as it is. A replay allocates another like it."""
    if recording := recorder():
        shape, strides, dtype = tuple(tensor.shape), tensor.stride(), tensor.dtype
        device, index = tensor.device, tensor.get_device()

        def allocate(tensors: list[Tensor]) -> None:
            # Inductor's allocator skips the dispatcher, but serves only the current device.
            if torch._C._cuda_getDevice() == index:
                tensors.append(_empty_strided_cuda(shape, strides, dtype))
            else:
                tensors.append(torch.empty_strided(shape, strides, dtype=dtype, device=device))

        recording.add(allocate, [tensor])
    return tensor


def step(function: Callable[..., T], *arguments: Any) -> T:
    """Calls `function`, which returns a tensor, a tuple of them or None. A replay calls it again.

    The results' strides and alignment must follow from those of the arguments.
    """
    if not (recording := recorder()):
        return function(*arguments)
    template = recording.template(arguments)
    result = _with_recorder(None, functools.partial(function, *arguments))

    def again(tensors: list[Tensor]) -> None:
        tensors += _each_tensor(function(*_fill(template, tensors)))

    recording.add(again, _each_tensor(result))
    return result


def is_transformed() -> bool:
    """Says whether torch.func or forward-mode AD is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _is_intercepted() -> bool:
    """Says whether a mode, a tracer or a transform must see each operator of this thread."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._is_tracing()
        or is_transformed()
    )


def _describe(
    arguments: Sequence[Any], key: list[Any], tensors: list[Tensor], seen: dict[int, int]
) -> bool:
    """Appends to `key` all that a plan depends on. Returns False if an argument is not plain."""
    for each in arguments:
        kind = type(each)
        if kind in _TENSORS:
            if not _is_on_gpu(each) or each.is_neg():
                return False
            try:
                address, shape, strides = each.data_ptr(), each.shape, each.stride()
            except RuntimeError:  # A batched, sparse or nested tensor lacks one of these.
                return False
            if not address:  # Autograd's tensors of zeros have no memory.
                return False
            first = seen.setdefault(id(each), len(tensors))  # A tensor may be given twice.
            key += first, shape, strides, address % ALIGNMENT
            key += each.dtype, each.get_device(), each.requires_grad
            tensors.append(each)
        elif kind in _SCALARS or isinstance(each, Number):
            key += kind, each
        elif kind is list or kind is tuple:
            key += kind, len(each)
            if not _describe(each, key, tensors, seen):
                return False
        else:
            return False
    return True


def _record(call: Callable[[], T], inputs: list[Tensor]) -> tuple[T, _Plan | None]:
    recording = Recorder(inputs)
    result = _with_recorder(recording, call)
    plan = _Plan(recording.steps, recording.template(result))
    return result, plan if recording.is_complete else None


def _with_recorder(recording: Recorder | None, call: Callable[[], T]) -> T:
    token = _recorder.set(recording)
    try:
        return call()
    finally:
        _recorder.reset(token)


def _fill(template: Any, tensors: list[Tensor]) -> Any:
    kind = type(template)
    if kind is _Index:
        return tensors[template]
    if kind is tuple or kind is list:
        return kind([_fill(each, tensors) for each in template])
    return template


def _each_tensor(result: Any) -> Sequence[Tensor]:
    return result if isinstance(result, tuple) else () if result is None else (result,)
