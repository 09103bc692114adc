"""A mock, on loopback, of the ZeroGPU scheduler that allocates GPUs to `spaces`.

It answers the four routes that spaces 0.51 calls. What the real one does besides is not known.
"""

import contextlib
import json
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Allocation:
    slot: int
    asked: int
    """The duration that the call asked for, in seconds."""
    token: str | None
    began: float = field(default_factory=time.perf_counter)
    used: float | None = None
    is_fresh: bool = False
    failed: bool = False


class Scheduler:
    def __init__(self, gpu: str, slots: int) -> None:
        self.url = ""
        self.allocations: list[Allocation] = []
        self.quota = math.inf
        """The most seconds that a call may ask for."""
        self.max_runs = math.inf
        """The daily cap on each visitor's calls. Hugging Face does not publish its own."""
        self.has_started = False
        self.workers: dict[int, int] = {}
        """The workers' process IDs, by slot."""
        self._gpu = gpu
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(slots):
            self._free.put(slot)

    def end_workers(self) -> None:
        """Kills all workers, as happens when another Space has had the GPU in between."""
        for slot in list(self.workers):
            self._end(slot)

    def answer(self, route: str, query: dict[str, str]) -> tuple[int, dict[str, Any]]:
        if route == "/startup-report":
            self.has_started = True
            return 200, {}
        if route == "/schedule":
            return self._allocate(int(query["durationSeconds"]), query.get("token"))
        allocation = self.allocations[int(query["allowToken"])]
        if route == "/allow":
            allocation.is_fresh, self.workers[allocation.slot] = True, int(query["pid"])
        elif route == "/release":
            allocation.used = time.perf_counter() - allocation.began
            allocation.failed = query["fail"] == "true"
            if allocation.failed:
                self._end(allocation.slot)
            self._free.put(allocation.slot)
        return 200, {}

    def _allocate(self, seconds: int, token: str | None) -> tuple[int, dict[str, Any]]:
        if token and sum(each.token == token for each in self.allocations) >= self.max_runs:
            return 429, {"left": 0, "wait": 0}  # `spaces` takes no wait to mean this cap.
        if seconds > self.quota:
            return 429, {"left": int(self.quota), "wait": 3600}
        self.allocations.append(allocation := Allocation(self._free.get(), seconds, token))
        return 200, {
            "idle": allocation.slot in self.workers,
            "nvidiaIndex": allocation.slot,
            "nvidiaUUID": self._gpu,
            "allowToken": str(self.allocations.index(allocation)),
        }

    def _end(self, slot: int) -> None:
        with contextlib.suppress(KeyError, ProcessLookupError):
            os.kill(self.workers.pop(slot), signal.SIGKILL)


@contextlib.contextmanager
def scheduling(gpu: str = "0", slots: int = 2) -> Iterator[Scheduler]:
    """`gpu` becomes a worker's CUDA_VISIBLE_DEVICES."""
    scheduler = Scheduler(gpu, slots)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            url = urlsplit(self.path)
            status, answer = scheduler.answer(url.path, dict(parse_qsl(url.query)))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scheduler.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield scheduler
        finally:
            server.shutdown()
            scheduler.end_workers()
