"""What `styleforge bench` and the Speed tab measure, as plain data.

docs/performance.md gives the method.
"""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import torch

from styleforge.bench import samples
from styleforge.bench.charts import main_size
from styleforge.bench.layers import time_layers
from styleforge.bench.memory import peak_megabytes, time_under_memory_cap
from styleforge.bench.operator_cases import Case, cases_for
from styleforge.bench.operators import time_case
from styleforge.bench.parity import worst_psnrs
from styleforge.bench.photos import time_photos
from styleforge.bench.set_up import time_set_up
from styleforge.engine.registry import choose_path
from styleforge.errors import StyleForgeError
from styleforge.media.pixels import decibels, psnr
from styleforge.media.reading import Size
from styleforge.networks import check_network
from styleforge.runtime import cpu_build
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import device_name, tuned_convolutions
from styleforge.styles.store import bundled_styles
from styleforge.timing.contenders import available_contenders, build_contenders
from styleforge.timing.measure import time_painters

SIZES = [(512, 512), (1920, 1080), (3840, 2160)]
BRIEF_SIZES = {
    "cuda": [(512, 512), (1280, 720), *SIZES[1:]],
    "cpu": [(128, 128), (256, 256), (512, 512)],
}
BIG_SIZE = 8000, 6000
TIMING_SECONDS = {"cuda": (20, 0.5), "cpu": (240, 3)}
"""The seconds to spend on each size, in a full run and in a brief one."""


@dataclass
class Suite:
    """Fills `results` as the caller iterates over it, and yields what it is about to measure."""

    device: torch.device
    network: str
    sizes: Sequence[Size]
    cases: Sequence[Case] = ()
    with_compile: bool = False
    with_autotune: bool = False
    with_big: bool = False
    is_brief: bool = False
    """Whether to measure only what the charts show."""
    engine_only: bool = False
    """Whether GPU time is short, so that only the engine's precompiled kernels may run."""

    @classmethod
    def brief(
        cls, device: torch.device, network: str, with_compile: bool, engine_only: bool = False
    ) -> "Suite":
        sizes = BRIEF_SIZES.get(device.type, BRIEF_SIZES["cpu"])
        if engine_only:  # cuDNN takes seconds to tune stock PyTorch for each size.
            return cls(device, network, [sizes[0], sizes[2]], is_brief=True, engine_only=True)
        return cls(device, network, sizes, cases_for(device, True), with_compile, is_brief=True)

    def __post_init__(self) -> None:
        check_network(self.network)
        self._fuses = unavailable_reason(self.device) is None
        self._on_cpu = self.device.type == "cpu"
        self._style = bundled_styles()[0]
        self._weights = self._style.weights(self.network)
        names = available_contenders(self.device, self.with_compile, self.with_autotune)
        self._names = [n for n in names if not (self.engine_only and n.startswith("fuse-"))]
        self.results: dict[str, Any] = {
            "date": datetime.date.today().isoformat(),
            "device": device_name(self.device),
            "torch": torch.__version__,
            "cuda": torch.version.cuda,
            "cudnn": torch.backends.cudnn.version() if self.device.type == "cuda" else None,
            "why_not_fused": unavailable_reason(self.device),
            "path": choose_path(self.device).name if self._fuses else None,
            "vectors": cpu_build.toolchain().vectors if self._fuses and self._on_cpu else None,
            "network": self.network,
            "sizes": [],
            "left_out": [],
        }

    def __len__(self) -> int:
        return len(self._steps)

    def __iter__(self) -> Iterator[str]:
        for what, step in self._steps:
            yield f"Measuring {what}."
            try:
                with torch.cuda.device(self.device if self.device.type == "cuda" else -1):
                    step()
            except (StyleForgeError, torch.OutOfMemoryError) as error:
                if not self.is_brief:
                    raise
                why = error if isinstance(error, StyleForgeError) else "There is not enough memory."
                self.results["left_out"].append(f"Left out: {what}. {why}")

    @cached_property
    def _steps(self) -> list[tuple[str, Callable[[], None]]]:
        steps: list[tuple[str, Callable[[], None]]] = []
        if self.with_big and self._fuses:  # This goes first, while nothing else holds memory.
            steps.append(("a big picture in little memory", self._big))
        steps += [("{}×{}".format(*size), partial(self._size, size)) for size in self.sizes]
        if self.sizes:
            steps.append(("each layer", self._layers))
        if self.sizes and self._fuses and not self.is_brief:
            steps += [("first calls", self._set_up), ("every style's agreement", self._parity)]
        for case in self.cases if self._fuses else ():
            steps.append((f"{case.operator} {case.shape}", partial(self._operator, case)))
        return steps

    def _size(self, size: Size) -> None:
        pixels = samples.pixels(size, self.device)
        if self.with_compile:
            torch.compiler.reset()
        painters = build_contenders(self._names, self._style, self.network, self.device)
        seconds = TIMING_SECONDS.get(self.device.type, TIMING_SECONDS["cpu"])[self.is_brief]
        # Tuning shows stock PyTorch at its best. The engine ignores it.
        with tuned_convolutions(self.device):
            outputs, timings = time_painters(painters, pixels, seconds)
            peaks = peak_megabytes(painters, self._weights, pixels)
        rows = {
            name: {**timings[name]._asdict(), "psnr_db": decibels(psnr(output, outputs["torch"]))}
            for name, output in outputs.items()
        }
        found = {"width": size[0], "height": size[1], "contenders": rows, "peak_mb": peaks}
        self.results["sizes"].append(found)

    def _layers(self) -> None:
        if self.results["sizes"]:
            size = main_size(self.results)
            pixels = samples.pixels((size["width"], size["height"]), self.device)
            with tuned_convolutions(self.device):
                self.results["layers_ms"] = time_layers(self._weights, pixels, self._fuses)

    def _big(self) -> None:
        if self._on_cpu:
            self.results["photos"] = time_photos(self.network)
            return
        pixels = samples.pixels(BIG_SIZE, self.device)
        self.results["big"] = time_under_memory_cap(self._weights, pixels, self._names)

    def _set_up(self) -> None:
        self.results["set_up"] = time_set_up(self._style, self.network, self.device)

    def _parity(self) -> None:
        self.results["parity_db"] = worst_psnrs(self.network, self.device)

    def _operator(self, case: Case) -> None:
        for channels_last in (False,) if self.is_brief else (False, True):
            backward = not (self.is_brief or self._on_cpu)
            row = time_case(case, channels_last, self.device, self.with_compile, backward)
            self.results.setdefault("operators", []).append(row)
