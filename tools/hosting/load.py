"""A load test of a public server with many concurrent visitors: `python -m tools.hosting.load`.

It prints JSON. docs/hosting.md gives the method.
"""

import datetime
import json
import queue
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
import typer

from styleforge.media import nvjpeg
from styleforge.runtime.devices import choose_device, device_name
from tools.hosting.flood import flooding
from tools.hosting.load_requests import Check, LoadRequest
from tools.hosting.server import SPACE, Server, serving
from tools.hosting.visitor import Refused, Visitor

SAMPLES = 10


def spread(seconds: Sequence[float]) -> dict[str, float]:
    return {"median": round(statistics.median(seconds), 2), "most": round(max(seconds), 2)}


def run_load(
    server: Server,
    clients: int,
    requests: int,
    max_side: int,
    folder: Path,
    rest: float = 0,
    with_flood: bool = True,
) -> dict[str, Any]:
    """`with_flood`, one more client floods the server from the first request to the last."""
    nvjpeg.stop_decoding()  # The checks must decode a JPEG as the server does.
    planned = [LoadRequest(seed, max_side, folder) for seed in range(requests)]
    idle: queue.SimpleQueue[Visitor] = queue.SimpleQueue()
    for _ in range(clients):
        idle.put(Visitor(server.url))

    waits: dict[str, list[float]] = defaultdict(list)

    def send(request: LoadRequest) -> Check:
        visitor, sent = idle.get(), time.perf_counter()
        try:
            return request.run(visitor)
        except Refused as refusal:
            print(f"Refused ({request.kind}): {refusal}", file=sys.stderr)
            return lambda: False
        finally:
            waits[request.kind].append(time.perf_counter() - sent)
            idle.put(visitor)

    checks, history, began = [], [sample(server, 0)], time.perf_counter()
    flooder = flooding(server.url, max_side, folder) if with_flood else nullcontext(Counter[str]())
    with flooder as flood, ThreadPoolExecutor(clients) as pool:
        for done, check in enumerate(pool.map(send, planned), 1):
            checks.append(check)
            if done % max(requests // SAMPLES, 1) == 0:
                history.append(sample(server, done))
                print(history[-1], file=sys.stderr)
    seconds = time.perf_counter() - began
    time.sleep(rest)
    at_rest = sample(server, requests)
    return {
        "clients": clients,
        "requests": requests,
        "max_side": max_side,
        "kinds": dict(Counter(each.kind for each in planned).most_common()),
        "seconds": round(seconds, 1),
        "wrong": [f"{n}: {planned[n].kind}" for n, check in enumerate(checks) if not check()],
        "photo_s": spread(waits["photo"]),
        "flood": dict(sorted(flood.items())),
        "course": history,
        "at_rest": at_rest,
        "tracebacks": server.log.count("Traceback"),
    }


def sample(server: Server, done: int) -> dict[str, float]:
    size, entries = server.disk()
    found = {"done": done, "memory_mb": server.memory() // 2**20}
    if torch.cuda.is_available():
        free, total = torch.cuda.mem_get_info()
        found["gpu_mb"] = (total - free) // 2**20
    return {**found, "disk_mb": round(size / 2**20, 1), "entries": entries}


def main(
    clients: int = 16, requests: int = 500, max_side: int = 1024, keep: int = 20, flood: bool = True
) -> None:
    """The server keeps files for KEEP seconds, so that it clears up during the test.

    That must be more than the longest wait in the queue, or uploads go before their turn.
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), SPACE | {"STYLEFORGE_KEEP_SECONDS": str(keep)}) as server,
    ):
        found = run_load(server, clients, requests, max_side, Path(folder), 2 * keep, flood)
    about = {"device": device_name(choose_device(None)), "torch": torch.__version__, "keep_s": keep}
    print(json.dumps({"date": str(datetime.date.today()), **about, **found}, indent=1))


if __name__ == "__main__":
    typer.run(main)
