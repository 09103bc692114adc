"""What `styleforge bench` and the Speed tab measure, as plain data.

docs/performance.md gives the method.
"""

import datetime
import itertools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps

from styleforge import paths
from styleforge.bench import ladder
from styleforge.bench.charts import main_size
from styleforge.bench.layers import time_layers
from styleforge.bench.memory import peak_megabytes, time_in_little_memory
from styleforge.bench.operator_cases import Case, cases_for
from styleforge.bench.operators import time_case
from styleforge.bench.photos import time_photos
from styleforge.bench.timing import Stopwatch, race, wall_clock
from styleforge.engine.catalogue import engine_kernels
from styleforge.engine.easel import Easel
from styleforge.engine.fused import fused_path
from styleforge.errors import StyleForgeError
from styleforge.media.controls import Controls
from styleforge.media.pixels import decibels, psnr, to_batch
from styleforge.media.reading import Size, find_images, read_image
from styleforge.media.writing import encode_image, encode_preview
from styleforge.networks import check_network
from styleforge.runtime import cpu_build
from styleforge.runtime.backends import obstacle
from styleforge.runtime.compiler import compile_kernel
from styleforge.runtime.devices import architecture, device_name, limits, tuned_convolutions
from styleforge.styles.store import bundled_styles

SIZES = [(512, 512), (1920, 1080), (3840, 2160)]
BRIEF_SIZES = {
    "cuda": [(512, 512), (1280, 720), *SIZES[1:]],
    "cpu": [(128, 128), (256, 256), (512, 512)],
}
ODD_SIZES = [(1023, 767), (641, 338), (334, 1001), (1917, 1079)]
"""With SIZES, they leave every remainder by four on each axis."""
CPU_ODD_SIZES = [(256, 192), (161, 87), (86, 253), (199, 150)]
BIG_SIZE = 8000, 6000
PHOTO = paths.PHOTOS / "bridge.jpg"
RACE_SECONDS = {"cuda": (20, 0.5), "cpu": (240, 3)}
"""For each size: in full, and in brief."""


@dataclass
class Suite:
    """Iterate over it to fill `results`. It yields what it is about to do."""

    device: torch.device
    network: str
    sizes: Sequence[Size]
    cases: Sequence[Case] = ()
    with_compile: bool = False
    with_autotune: bool = False
    with_big: bool = False
    is_brief: bool = False
    """Only what the charts show."""
    engine_only: bool = False
    """Of our kernels, only the engine's, which can be compiled ahead of time."""

    @classmethod
    def brief(
        cls, device: torch.device, network: str, with_compile: bool, engine_only: bool = False
    ) -> "Suite":
        sizes = BRIEF_SIZES.get(device.type, BRIEF_SIZES["cpu"])
        cases = () if engine_only else cases_for(device, True)
        return cls(
            device, network, sizes, cases, with_compile, is_brief=True, engine_only=engine_only
        )

    def __post_init__(self) -> None:
        check_network(self.network)
        self._fuses = obstacle(self.device) is None
        self._on_cpu = self.device.type == "cpu"
        self._style = bundled_styles()[0]
        self._weights = self._style.weights(self.network)
        rungs = ladder.rungs(self.device, self.with_compile, self.with_autotune)
        self._names = [n for n in rungs if not (self.engine_only and n.startswith("fuse-"))]
        self.results: dict[str, Any] = {
            "date": datetime.date.today().isoformat(),
            "device": device_name(self.device),
            "torch": torch.__version__,
            "cuda": torch.version.cuda,
            "cudnn": torch.backends.cudnn.version() if self.device.type == "cuda" else None,
            "why_not_fused": obstacle(self.device),
            "path": fused_path(self.device) if self._fuses else None,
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
        if self.with_big and self._fuses:  # first, while nothing else holds memory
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
        pixels = self._pixels(size)
        if self.with_compile:
            torch.compiler.reset()
        painters = ladder.contenders(self._names, self._style, self.network, self.device)
        seconds = RACE_SECONDS.get(self.device.type, RACE_SECONDS["cpu"])[self.is_brief]
        with tuned_convolutions(self.device):  # stock PyTorch at its best; the engine ignores this
            outputs, timings = race(painters, pixels, seconds)
            peaks = peak_megabytes(painters, self._weights, pixels)
        rows = {
            name: {**timings[name]._asdict(), "psnr_db": decibels(psnr(output, outputs["torch"]))}
            for name, output in outputs.items()
        }
        found = {"width": size[0], "height": size[1], "contenders": rows, "peak_mb": peaks}
        if not self.is_brief:
            found["stages_ms"] = self._stages(size)
        self.results["sizes"].append(found)

    def _stages(self, size: Size) -> dict[str, float]:
        """A warm request, as the page serves it but for one run of the network in place of many."""
        easel = Easel(self._style, Controls(), self.network, self._names[-1], self.device)

        def request(jpeg: Path) -> dict[str, float]:
            watch = Stopwatch()
            lap = partial(watch.lap, device=self.device)
            photo = easel.read(jpeg)
            lap("decode")
            painted = easel.paint(photo, lap)
            encode_preview(painted)
            lap("preview")
            encode_image(painted, "painted.png")
            lap("encode")
            return watch.stages_ms

        with tempfile.TemporaryDirectory() as folder:
            _photo(PHOTO, size).save(jpeg := Path(folder, "photo.jpg"), quality=90)
            runs = [request(jpeg) for _ in range(3)]
        return {stage: statistics.median(run[stage] for run in runs) for stage in runs[0]}

    def _layers(self) -> None:
        if self.results["sizes"]:
            size = main_size(self.results)
            pixels = self._pixels((size["width"], size["height"]))
            with tuned_convolutions(self.device):
                self.results["layers_ms"] = time_layers(self._weights, pixels, self._fuses)

    def _big(self) -> None:
        if self._on_cpu:
            self.results["photos"] = time_photos(PHOTO, self.network)
            return
        names = [name for name in self._names if name.startswith("fused")]
        self.results["big"] = time_in_little_memory(self._weights, self._pixels(BIG_SIZE), names)

    def _set_up(self) -> None:
        _, compile_ms = wall_clock(self._compiling())
        painters = ladder.contenders(["torch", "fused"], self._style, self.network, self.device)
        new_sizes = {}
        for size in self._odd_sizes:
            _, timings = race(painters, self._pixels(size), 0)
            new_sizes["{}x{}".format(*size)] = {
                n: round(t.first_call_ms, 1) for n, t in timings.items()
            }
        self.results["set_up"] = {
            "compile_kernels_ms": round(compile_ms),
            "first_call_at_a_new_size_ms": new_sizes,
        }

    def _compiling(self) -> Callable[[], object]:
        def build() -> None:
            with tempfile.TemporaryDirectory() as folder:
                cpu_build.build(Path(folder))

        if self._on_cpu:
            return build
        arch, shared = architecture(self.device), limits(self.device).shared_bytes
        kernels = engine_kernels(self.network, shared, self.results["path"])
        return lambda: [compile_kernel(each, arch) for each in kernels]

    @property
    def _odd_sizes(self) -> list[Size]:
        return CPU_ODD_SIZES if self._on_cpu else ODD_SIZES

    def _parity(self) -> None:
        """Each style's worst PSNR of fused against stock fp32, over the examples and some sizes."""
        files = find_images(paths.PHOTOS)
        pairs = itertools.product([SIZES[0], *ODD_SIZES], files)
        chosen = zip(itertools.cycle(CPU_ODD_SIZES), files) if self._on_cpu else pairs
        photos = [self._pixels(*each) for each in chosen]
        self.results["parity_db"] = worst = {}
        for style in bundled_styles():
            pair = ladder.contenders(["torch", "fused"], style, self.network, self.device)
            stock, fused = pair.values()
            worst[style.name] = decibels(min(psnr(fused(each), stock(each)) for each in photos))

    def _operator(self, case: Case) -> None:
        for channels_last in (False,) if self.is_brief else (False, True):
            backward = not (self.is_brief or self._on_cpu)
            row = time_case(case, channels_last, self.device, self.with_compile, backward)
            self.results.setdefault("operators", []).append(row)

    def _pixels(self, size: Size, file: Path = PHOTO) -> torch.Tensor:
        return to_batch(_photo(file, size)).to(self.device)


def _photo(file: Path, size: Size) -> Image.Image:
    return ImageOps.fit(read_image(file), size)
