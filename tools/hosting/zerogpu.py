"""Times forked workers on a real GPU, with the mock scheduler: `python -m tools.hosting.zerogpu`.

It prints JSON. docs/hosting.md gives the method.
"""

import datetime
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from styleforge.training.features import Vgg16
from styleforge.training.pretrained import find_loss_network
from styleforge.web.hosting.limits import PUBLIC_GPU
from tools.hosting import samples
from tools.hosting.load import spread
from tools.hosting.scheduler import Scheduler, scheduling
from tools.hosting.server import serving
from tools.hosting.visitor import Visitor

ROUNDS = 5
PHOTO = 1920, 1080


def time_pictures(
    visitor: Visitor, scheduler: Scheduler, folder: Path, kinds: list[str]
) -> dict[str, Any]:
    """Measures the seconds that a whole API call takes, and for how many it holds the GPU."""
    samples.picture(PHOTO, random.Random(0)).save(folder / "photo.jpg", quality=90)
    request = {"image": visitor.upload(folder / "photo.jpg"), "style": "kiss", "max_side": None}
    times: dict[str, list[tuple[float, float | None]]] = {kind: [] for kind in kinds}
    for kind in kinds:
        if kind == "fresh":
            scheduler.end_workers()
        began = time.perf_counter()
        _, report = visitor.call("stylize", **request)
        times[kind].append((time.perf_counter() - began, scheduler.allocations[-1].used))
        assert scheduler.allocations[-1].is_fresh == (kind != "reused")
    found = {"device": report["device"], "engine": report["engine"]}
    for kind, each in times.items():
        calls, held = zip(*each, strict=True)
        found[kind] = {"call_s": spread(calls), "gpu_s": spread(held)}
    print(found, file=sys.stderr)
    return found


def largest_jobs(visitor: Visitor, scheduler: Scheduler, folder: Path) -> dict[str, Any]:
    """Measures the seconds that each of the largest jobs asks for, and takes on a fresh worker."""
    rng, side = random.Random(0), PUBLIC_GPU.side or 0

    def photo(size: tuple[int, int]) -> dict[str, Any]:
        samples.picture(size, rng).save(folder / "photo.jpg")
        return visitor.upload(folder / "photo.jpg")

    largest = photo((side, side))
    large = {"image": largest, "style": "kiss", "max_side": side, "network": "steady"}
    frames = PUBLIC_GPU.clip_seconds * samples.RATE
    clip = visitor.upload(samples.write_pan(folder / "clip.mp4", (1024, 576), frames, rng))
    many = [photo((2048, 1500 - 4 * number)) for number in range(PUBLIC_GPU.photos)]
    picture = photo((800, 600))
    learn = partial(
        visitor.job,
        "learn",
        photo=largest,
        picture=picture,
        style=visitor.add_style(folder / "photo.jpg"),
        steps=PUBLIC_GPU.steps,
    )
    on_page = partial(visitor.ask, photo=largest, size=side)
    jobs: dict[str, Callable[[], object]] = {
        "photo": partial(visitor.call, "stylize", **large),
        "compare": partial(visitor.call, "compare", **large),
        "page, with styles ahead": partial(on_page, "paint"),
        "page's compare": partial(on_page, "compare", network="steady"),
        "all styles": partial(visitor.job, "sheet", photo=largest),
        "clip": partial(visitor.job, "video", clip=clip),
        "clip, torch": partial(visitor.job, "video", clip=clip, backend="torch"),
        "photos": partial(visitor.job, "many", photos=many, size=2048),
        "learn": learn,
        "learn, steady": partial(learn, network="steady"),
        "speed, steady": partial(visitor.job, "speed", network="steady"),
    }
    found = {}
    for name, run in jobs.items():
        scheduler.end_workers()
        run()
        allocation = scheduler.allocations[-1]
        found[name] = {"asked_s": allocation.asked, "gpu_s": round(allocation.used or 0, 1)}
        print(name, found[name], file=sys.stderr)
    return found


def measure(kernels: Path) -> dict[str, Any]:
    """The workers choose between the two paths that ZeroGPU's cards have."""
    settings = {
        "STYLEFORGE_CACHE": str(kernels),
        "STYLEFORGE_PATH": "mma,portable",
        "STYLEFORGE_LOSS_NETWORK": str(find_loss_network(Vgg16)),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        scheduling(slots=1) as scheduler,
        serving(Path(folder), settings, zerogpu=scheduler) as server,
    ):
        built, visitor = len(list(kernels.glob("sm_*/*"))), Visitor(server.url)
        found = time_pictures(visitor, scheduler, Path(folder), ["first"])
        (times,) = kernels.glob("paths/*")
        written = times.stat().st_mtime_ns
        found |= time_pictures(visitor, scheduler, Path(folder), ROUNDS * ["fresh", "reused"])
        found["jobs"] = largest_jobs(visitor, scheduler, Path(folder))
        return found | {
            "kernels_at_start_up": built,
            "compiled_by_workers": len(list(kernels.glob("sm_*/*"))) - built,
            "paths_timed_again": times.stat().st_mtime_ns != written,
            "server_started_cuda": server.has_started_cuda(),
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        results = measure(Path(cache))
    versions = {name: version(name) for name in ("torch", "gradio", "spaces")}
    print(json.dumps({"date": str(datetime.date.today()), **versions, **results}, indent=1))
