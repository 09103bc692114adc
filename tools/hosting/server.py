"""Runs `python app.py` in a subprocess, and observes its log, memory, disk and sockets."""

import contextlib
import ipaddress
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from tools.hosting.scheduler import Scheduler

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
        """Returns its resident memory in bytes."""
        return self.process.memory_info().rss

    def disk(self) -> tuple[int, int]:
        """Returns the size in bytes of its temporary files, and how many entries there are."""
        sizes = []
        for folder, folders, files in os.walk(self.folder / "temporary"):
            for name in [*folders, *files]:
                with contextlib.suppress(OSError):
                    sizes.append(Path(folder, name).stat().st_size)
        return sum(sizes), len(sizes)

    def check_loopback_only(self) -> None:
        for each in self.process.net_connections():
            if each.status == psutil.CONN_LISTEN and each.laddr:
                host, port = each.laddr.ip, each.laddr.port
                if not ipaddress.ip_address(host).is_loopback:
                    raise RuntimeError(f"The server listens on {host}:{port}, beyond loopback.")

    def has_started_cuda(self) -> bool:
        opened = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                opened.append(link.readlink().name)
        return any(name.startswith("nvidia") for name in opened)


@contextlib.contextmanager
def serving(
    folder: Path,
    variables: Mapping[str, str] | None = None,
    *,
    zerogpu: Scheduler | None = None,
    script: Path = ROOT / "app.py",
) -> Iterator[Server]:
    """Starts the app on loopback only, with `variables` added to its environment.

    `folder` receives its log and all its temporary files.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (temporary := folder / "temporary").mkdir(parents=True)
    settings = {
        **(variables or {}),
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "GRADIO_SERVER_PORT": str(port),
        "GRADIO_TEMP_DIR": str(temporary / "gradio"),
        "TMPDIR": str(temporary),
    }
    if zerogpu:
        settings |= SPACE | {
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": zerogpu.url,
            "ZEROGPU_OFFLOAD_DIR": str(folder / "offload"),
            # Without this, `spaces` prunes ~/.cache.
            "ZEROGPU_MMAP_AUTOPRUNE_PATTERN": str(folder / "nothing"),
        }
        if not torch.cuda.is_available():
            script = Path(__file__).with_name("without_gpu.py")
            settings["PYTHONPATH"] = str(ROOT)
    environment = os.environ | settings
    # On a Space, SYSTEM makes Gradio start a second server, which writes files, on every interface.
    environment.pop("SYSTEM", None)
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-u", script], cwd=folder, env=environment, stdout=log, stderr=log
        )
    server = Server(f"http://127.0.0.1:{port}", psutil.Process(process.pid), folder)
    try:
        deadline = time.monotonic() + MAX_START_SECONDS
        while server.url not in server.log:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("The server did not start.")
            time.sleep(0.2)
        server.check_loopback_only()
        yield server
        server.check_loopback_only()
    except Exception:
        print(server.log, file=sys.stderr)
        raise
    finally:
        process.kill()
        process.wait()
