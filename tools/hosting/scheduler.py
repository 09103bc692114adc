"""A stand-in, on loopback, for the service from which `spaces` borrows its GPUs.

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
class Loan:
    slot: int
    asked: int
    """Seconds."""
    token: str | None
    began: float = field(default_factory=time.perf_counter)
    used: float | None = None
    is_fresh: bool = False
    failed: bool = False


class Scheduler:
    def __init__(self, gpu: str, slots: int) -> None:
        self.url = ""
        self.loans: list[Loan] = []
        self.quota = math.inf
        """The most seconds that a call may ask for."""
        self.has_started = False
        self.workers: dict[int, int] = {}
        """Process numbers, by slot."""
        self._gpu = gpu
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(slots):
            self._free.put(slot)

    def end_workers(self) -> None:
        """As when another Space has had the GPU in between."""
        for slot in list(self.workers):
            self._end(slot)

    def answer(self, route: str, query: dict[str, str]) -> tuple[int, dict[str, Any]]:
        if route == "/startup-report":
            self.has_started = True
            return 200, {}
        if route == "/schedule":
            return self._lend(int(query["durationSeconds"]), query.get("token"))
        loan = self.loans[int(query["allowToken"])]
        if route == "/allow":
            loan.is_fresh, self.workers[loan.slot] = True, int(query["pid"])
        elif route == "/release":
            loan.used, loan.failed = time.perf_counter() - loan.began, query["fail"] == "true"
            if loan.failed:
                self._end(loan.slot)
            self._free.put(loan.slot)
        return 200, {}

    def _lend(self, seconds: int, token: str | None) -> tuple[int, dict[str, Any]]:
        if seconds > self.quota:
            return 429, {"left": int(self.quota), "wait": 3600}
        self.loans.append(loan := Loan(self._free.get(), seconds, token))
        return 200, {
            "idle": loan.slot in self.workers,
            "nvidiaIndex": loan.slot,
            "nvidiaUUID": self._gpu,
            "allowToken": str(self.loans.index(loan)),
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
