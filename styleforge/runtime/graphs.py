"""Captures CUDA graphs for the input shapes that recur, in a bounded cache."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from itertools import takewhile

import torch
from torch import Tensor

MAX_GRAPHS = 8
MAX_ELEMENTS = 3 * 6_000_000
"""The limit on all graphs' inputs together, about 6 megapixels. A graph keeps its working memory,
and a picture larger than this keeps the GPU so busy that launches cost nothing."""
MAX_SEEN = 64
"""The limit on shapes that are remembered, to be captured if they recur."""

_Key = tuple[torch.Size, ...]


class Graph:
    """One captured call of a function, replayed on new inputs of the same shapes."""

    # If the static inputs were inference tensors, a call outside that mode could not fill them.
    @torch.inference_mode(False)
    @torch.no_grad()
    def __init__(
        self, function: Callable[..., Tensor], inputs: tuple[Tensor, ...], stream: torch.cuda.Stream
    ) -> None:
        """Captures on `stream`. The function must have run in this thread, to set cuDNN up."""
        self._inputs = [x.clone(memory_format=torch.contiguous_format) for x in inputs]
        self._graph = torch.cuda.CUDAGraph()
        self._constant: Tensor | None = None
        self._finished = torch.Event(stream.device)
        self._finished.record()
        # torch.cuda.graph would first wait for the GPU and empty the allocator's cache.
        with torch.cuda.stream(stream):
            self._graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._output = function(*self._inputs)
            finally:
                self._graph.capture_end()

    def __call__(self, *inputs: Tensor, mutated: int = 0, constant: Tensor | None = None) -> Tensor:
        """Replays the graph, and copies back the last `mutated` inputs, which it changes in place.

        `constant` is an input that never changes, and so is not copied in again by the next call.
        """
        # The GPU idles until the replay, so host time here adds to a small picture's latency.
        stream = torch.accelerator.current_stream(self._output.device.index)
        stream.wait_event(self._finished)  # The last call may still be running on another stream.
        for static, x in zip(self._inputs, inputs, strict=True):
            if x is not self._constant:
                static.copy_(x)
        self._constant = constant
        self._graph.replay()
        output = self._output.clone()
        for index in range(-mutated, 0):
            inputs[index].copy_(self._inputs[index])
        self._finished.record(stream)
        return output

    def wait(self) -> None:
        self._finished.synchronize()


class GraphCache:
    """Calls `function`, through a graph once a size has been seen twice. Safe across threads."""

    def __init__(self, function: Callable[..., Tensor], device: torch.device) -> None:
        self._function, self._device = function, device
        # torch hands out streams from small pools. One from the usual pool may be another
        # thread's too, whose work would then be captured with ours.
        self._stream = torch.cuda.Stream(device, priority=-1)
        self._graphs: OrderedDict[_Key, Graph] = OrderedDict()
        self._seen: OrderedDict[_Key, None] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._graphs)

    def holds(self, inputs: tuple[Tensor, ...]) -> bool:
        return tuple(x.shape for x in inputs) in self._graphs

    def __call__(self, *inputs: Tensor, mutated: int = 0, constant: Tensor | None = None) -> Tensor:
        key = tuple(x.shape for x in inputs)
        with self._lock, torch.cuda.device(self._device.index):
            if torch.cuda.is_current_stream_capturing():
                return self._function(*inputs)
            if graph := self._graphs.get(key):
                output = graph(*inputs, mutated=mutated, constant=constant)
                self._graphs.move_to_end(key)  # This comes second, so that the GPU need not wait.
                self._remember(key)
                return output
            is_worth_capturing = self._would_stay(key)
            self._remember(key)
            output = self._function(*inputs)
            if is_worth_capturing:
                self._make_room(key)
                self._graphs[key] = Graph(self._function, inputs, self._stream)
            return output

    def _would_stay(self, key: _Key) -> bool:
        """Says whether a size recurs, and fits beside the graphs that were used in between.

        Otherwise sizes that take turns, as the two passes of `sharp` do, would evict each other.
        """
        between = takewhile(lambda other: other != key, reversed(self._seen))
        return key in self._seen and _fit([key, *filter(self._graphs.__contains__, between)])

    def _remember(self, key: _Key) -> None:
        self._seen[key] = None
        self._seen.move_to_end(key)
        if len(self._seen) > MAX_SEEN:
            self._seen.popitem(last=False)

    def _make_room(self, key: _Key) -> None:
        while not _fit([key, *self._graphs]):
            self._graphs.popitem(last=False)[1].wait()
            torch.cuda.empty_cache()  # Until then nothing can reuse the dropped graph's memory.


def _fit(keys: list[_Key]) -> bool:
    elements = sum(shape.numel() for key in keys for shape in key)
    return len(keys) <= MAX_GRAPHS and elements <= MAX_ELEMENTS
