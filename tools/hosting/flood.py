"""One client that asks for far more than its share, and lies about its address."""

import contextlib
import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.hosting import samples
from tools.hosting.visitor import Refused, Visitor

CONNECTIONS = 16
PAUSE_SECONDS = 0.1
"""Each connection waits this long after a refusal, so that the flood leaves the client a core."""


@contextlib.contextmanager
def flooding(url: str, side: int, folder: Path) -> Iterator[Counter[str]]:
    """Asks for photos and starts clips until the block ends. Yields a count of the answers."""
    rng, address = random.Random(0), Visitor(url).address
    samples.picture((side, side), rng).save(photo := folder / "flood.jpg")
    clip = samples.write_pan(folder / "flood.mp4", (side // 4 * 2,) * 2, 100, rng)
    answers, lock, ended = Counter[str](), threading.Lock(), threading.Event()

    def flood(number: int) -> None:
        visitor = Visitor(url, address, **{"X-Forwarded-For": f"192.0.2.{number}"})
        kind, file = ("clips", clip) if number % 2 else ("photos", photo)
        send: Callable[[object], object] = {
            "photos": lambda upload: visitor.call("stylize", image=upload, style="kiss"),
            "clips": lambda upload: visitor.start("video", clip=upload),
        }[kind]
        while not ended.is_set():
            try:
                send(visitor.upload(file))
                outcome = "taken"
            except Refused as refusal:
                outcome = "refused" if "from one address" in str(refusal) else str(refusal)
                ended.wait(PAUSE_SECONDS)
            with lock:
                answers[f"{kind} {outcome}"] += 1

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        connections = [pool.submit(flood, number) for number in range(CONNECTIONS)]
        try:
            yield answers
        finally:
            ended.set()
    for each in connections:
        each.result()
