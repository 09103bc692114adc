"""`python app.py` in a process of its own, and what can be seen of it from outside."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from benchmarks.hosting.scheduler import Scheduler

ROOT = Path(__file__).parents[2]
SPACE = {"SPACE_ID": "styleforge/styleforge"}
MAX_START_SECONDS = 900


class Server(NamedTuple):
    url: str
    process: psutil.Process
    folder: Path

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def memory(self) -> int:
        """Resident bytes."""
        return self.process.memory_info().rss

    def disk(self) -> tuple[int, int]:
        """The bytes, and the files and folders, that it keeps for its visitors."""
        sizes = []
        for folder, folders, files in os.walk(self.folder / "temporary"):
            for name in [*folders, *files]:
                with contextlib.suppress(OSError):
                    sizes.append(Path(folder, name).stat().st_size)
        return sum(sizes), len(sizes)

    def has_started_cuda(self) -> bool:
        opened = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                opened.append(link.readlink().name)
        return any(name.startswith("nvidia") for name in opened)


@contextlib.contextmanager
def serving(folder: Path, zerogpu: Scheduler | None = None, **settings: str) -> Iterator[Server]:
    """Started in `folder`, which also gets its log and all its temporary files."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (temporary := folder / "temporary").mkdir(parents=True)
    script = ROOT / "app.py"
    settings |= {
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(temporary / "gradio"),
        "TMPDIR": str(temporary),
    }
    if zerogpu:
        settings |= SPACE | {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": zerogpu.url,
            "ZEROGPU_OFFLOAD_DIR": str(folder / "offload"),
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "nothing"),  # or it prunes ~/.cache
        }
        if not torch.cuda.is_available():
            script = Path(__file__).with_name("without_gpu.py")
            settings["PYTHONPATH"] = str(ROOT)
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-u", script], cwd=folder, env=os.environ | settings,
            stdout=log, stderr=log,
        )  # fmt: skip
    server = Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid), folder)
    try:
        deadline = time.monotonic() + MAX_START_SECONDS
        while server.url not in server.log:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("The server did not start.")
            time.sleep(0.2)
        yield server
    except Exception:
        print(server.log, file=sys.stderr)
        raise
    finally:
        process.kill()
        process.wait()
