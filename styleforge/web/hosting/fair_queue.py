"""A queue of bounded length, in which each visitor has a bounded share of the places."""

import contextvars
import ipaddress
import os
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from styleforge.errors import StyleForgeError

T = TypeVar("T")

_PRIVATE_NETWORKS = "127.0.0.1,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,::1,fc00::/7"


class QueueFull(StyleForgeError):
    """The request was turned away, and may be sent again later."""


class FairQueue:
    def __init__(self, what: str, running: int, places: int, share: float) -> None:
        """`places` and `share` count the work that runs as well as the work that waits."""
        self._what, self._places, self._share = what, places, share
        self._pool = ThreadPoolExecutor(running, what)
        self._taken: Counter[str] = Counter()
        self._lock = threading.RLock()

    def check(self, address: str) -> None:
        """Raises `QueueFull` unless there is a place for this address now."""
        with self._lock:
            if self._taken[_subscriber(address)] >= self._share:
                raise QueueFull(
                    f"This server takes {self._share} {self._what} at a time from one address; "
                    "wait for one to end."
                )
            if self._taken.total() >= self._places:
                raise QueueFull(f"The queue is full of {self._what}; try again in a while.")

    def submit(self, address: str, work: Callable[[], T]) -> Future[T]:
        """Runs `work` in the caller's context, which tells ZeroGPU whose quota to charge."""
        visitor = _subscriber(address)
        with self._lock:
            self.check(address)
            self._taken[visitor] += 1

        def leave(_: Future[T]) -> None:
            with self._lock:
                self._taken -= {visitor: 1}

        future = self._pool.submit(contextvars.copy_context().run, work)
        future.add_done_callback(leave)
        return future


def address_of(request: Any) -> str:
    """Takes Starlette's request or Gradio's."""
    return request.client.host if request and request.client else ""


def trust_proxies_of_a_space() -> None:
    """Makes uvicorn take the visitor's address from the entry that a Space's proxies appended.

    It reads X-Forwarded-For from the right, and so never reaches an entry that the client wrote.
    """
    if "SPACE_ID" in os.environ:
        os.environ.setdefault("FORWARDED_ALLOW_IPS", _PRIVATE_NETWORKS)


def _subscriber(address: str) -> str:
    """An IPv6 client chooses the second half of its address, so only the first half counts."""
    try:
        ip = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(ip.ipv4_mapped or ipaddress.IPv6Network((int(ip), 64), strict=False))
