"""Keeps each visitor's decoded photos and network outputs, so that the page does nothing twice.

All visitors share one bounded cache, and none can reach another's entries.
"""

import threading
from collections.abc import Hashable
from typing import Any

import torch
from cachetools import TTLCache

from styleforge.runtime.memory import free_memory

MEMORY_SHARE, MAX_BYTES = 0.1, 2**31
MIN_ENTRY_BYTES = 2**16
"""An entry counts for at least this much, since its key holds styles."""


class Cache:
    """Drops the least recently used entries, and those that nobody has used for `seconds`."""

    def __init__(self, device: torch.device, seconds: float) -> None:
        room = min(MEMORY_SHARE * free_memory(device), MAX_BYTES)
        self._entries: TTLCache[Hashable, tuple[Any, int]] = TTLCache(
            room, seconds, getsizeof=lambda entry: entry[1]
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries[key] = entry  # This postpones its expiry.
            return entry[0]

    def put(self, key: Hashable, value: object, size: int) -> None:
        with self._lock:
            if (size := max(size, MIN_ENTRY_BYTES)) <= self._entries.maxsize:
                self._entries[key] = value, size

    def expire(self) -> None:
        with self._lock:
            self._entries.expire()


class Memo:
    """One visitor's view of the cache. Without a cache it keeps nothing, as the API needs."""

    def __init__(self, cache: Cache | None = None, visitor: str = "") -> None:
        """`visitor` is a secret of their browser's. Without one it keeps nothing either."""
        self._cache, self._visitor = cache if visitor else None, visitor

    def get(self, key: Hashable) -> Any:
        return self._cache and self._cache.get((self._visitor, key))

    def put(self, key: Hashable, value: object, size: int = 0) -> None:
        if self._cache:
            self._cache.put((self._visitor, key), value, size)
