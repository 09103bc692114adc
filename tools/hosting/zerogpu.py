"""Times forked workers on a real GPU, with the mock scheduler: `python -m tools.hosting.zerogpu`.

It prints JSON. docs/hosting.md gives the method.
"""

import datetime
import json
import random
import statistics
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
from tools.hosting.scheduler import Scheduler, scheduling
from tools.hosting.server import serving
from tools.hosting.visitor import Visitor

ROUNDS = 5
PHOTO = 1920, 1080


def first_pictures(visitor: Visitor, scheduler: Scheduler, folder: Path) -> dict[str, Any]:
    """Measures the seconds that a whole API call takes, and for how many it holds the GPU."""
    samples.picture(PHOTO, random.Random(0)).save(folder / "photo.jpg", quality=90)
    request = {"image": visitor.upload(folder / "photo.jpg"), "style": "kiss", "max_side": None}
    times: dict[str, list[tuple[float, float | None]]] = {"fresh": [], "reused": []}
    for _ in range(ROUNDS):
        scheduler.end_workers()
        for kind, each in times.items():
            began = time.perf_counter()
            _, report = visitor.call("stylize", **request)
            each.append((time.perf_counter() - began, scheduler.allocations[-1].used))
            assert scheduler.allocations[-1].is_fresh == (kind == "fresh")
    found = {"device": report["device"], "engine": report["engine"]}
    for kind, each in times.items():
        calls, held = zip(*each, strict=True)
        found[kind] = {"call_s": _spread(calls), "gpu_s": _spread(held)}
    print(found, file=sys.stderr)
    return found


def largest_jobs(visitor: Visitor, scheduler: Scheduler, folder: Path) -> dict[str, Any]:
    """Measures the seconds that each of the largest jobs asks for, and takes on a fresh worker."""
    rng, side = random.Random(0), PUBLIC_GPU.side or 0

    def photo(size: tuple[int, int]) -> dict[str, Any]:
        samples.picture(size, rng).save(folder / "photo.jpg")
        return visitor.upload(folder / "photo.jpg")

    def job(status: str, **choices: Any) -> Callable[[], object]:
        return lambda: list(visitor.job(status, **choices))

    largest = photo((side, side))
    large = {"image": largest, "style": "kiss", "max_side": side, "network": "steady"}
    frames = PUBLIC_GPU.clip_seconds * samples.RATE
    clip = visitor.upload(samples.write_pan(folder / "clip.mp4", (1024, 576), frames, rng))
    many = [photo((2048, 1500 - 4 * number)) for number in range(PUBLIC_GPU.photos)]
    mine = visitor.trigger("new_style", "upload", new_style=photo((800, 600)))["styles"]["value"]
    visitor.choose_photo(largest)
    jobs: dict[str, Callable[[], object]] = {
        "photo": partial(visitor.call, "stylize", **large),
        "compare": partial(visitor.call, "compare", **large),
        "page, with styles ahead": job("timer", size=side),
        "page's compare": job("race", in_view="Compare", size=side, network="steady"),
        "all styles": job("sheet", in_view="All styles"),
        "clip": job("film_status", clip=clip),
        "clip, torch": job("film_status", clip=clip, video_backend="torch"),
        "photos": job("many_status", many=many, size=2048),
        "learn": job("lesson_status", styles=mine, steps=PUBLIC_GPU.steps),
        "learn, steady": job(
            "lesson_status", styles=mine, steps=PUBLIC_GPU.steps, best_for="steady"
        ),
        "speed, steady": job("speed_status", speed_network="steady"),
    }
    found = {}
    for name, run in jobs.items():
        scheduler.end_workers()
        run()
        allocation = scheduler.allocations[-1]
        found[name] = {"asked_s": allocation.asked, "gpu_s": round(allocation.used or 0, 1)}
        print(name, found[name], file=sys.stderr)
    return found


def measure(is_portable: bool, kernels: Path) -> dict[str, Any]:
    settings = {"STYLEFORGE_CACHE": str(kernels), "STYLEFORGE_PORTABLE": str(int(is_portable))}
    with (
        tempfile.TemporaryDirectory() as folder,
        scheduling(slots=1) as scheduler,
        serving(Path(folder), settings, zerogpu=scheduler) as server,
    ):
        built, visitor = len(list(kernels.glob("sm_*/*"))), Visitor(server.url)
        found = first_pictures(visitor, scheduler, Path(folder))
        if is_portable:  # ZeroGPU's cards take the portable path.
            found["jobs"] = largest_jobs(visitor, scheduler, Path(folder))
        return found | {
            "kernels_at_start_up": built,
            "compiled_by_workers": len(list(kernels.glob("sm_*/*"))) - built,
            "server_started_cuda": server.has_started_cuda(),
        }


def _spread(seconds: tuple[float, ...]) -> dict[str, float]:
    return {"median": round(statistics.median(seconds), 2), "most": round(max(seconds), 2)}


if __name__ == "__main__":
    find_loss_network(Vgg16)  # This fails early, where the learning jobs would fail late.
    with tempfile.TemporaryDirectory() as cache:
        runs = [measure(is_portable, Path(cache)) for is_portable in (False, True)]
    versions = {name: version(name) for name in ("torch", "gradio", "spaces")}
    print(json.dumps({"date": str(datetime.date.today()), **versions, "runs": runs}, indent=1))
