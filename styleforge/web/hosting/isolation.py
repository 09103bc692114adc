"""Opens an untrusted checkpoint in a subprocess, with limits on its memory and time.

torch's safe unpickler runs no code, but a small file can make it allocate any amount of memory.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from styleforge.errors import StyleForgeError
from styleforge.styles.archive import is_safetensors
from styleforge.styles.store import open_style
from styleforge.styles.style import Style

MAX_BYTES, MAX_SECONDS = 2**29, 60
"""The memory limit is on top of what the subprocess holds before it reads the file."""
_REFUSED = 3


def open_isolated(file: Path) -> Style:
    """Opens a style as `open_style` does, but unpickles only in a subprocess."""
    if is_safetensors(file):  # This format needs no more memory than the file's size.
        return open_style(file)
    with tempfile.TemporaryDirectory() as folder:
        converted = Path(folder, "style")
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        try:
            done = subprocess.run(
                [sys.executable, "-m", __name__, file, converted],
                env=os.environ | settings,
                capture_output=True,
                text=True,
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise StyleForgeError(f"{file.name} takes too long to open.") from None
        if done.returncode:
            explained = done.returncode == _REFUSED
            raise StyleForgeError(done.stdout if explained else f"{file.name} cannot be opened.")
        return open_style(converted)


def _convert(file: str, converted: str) -> None:
    import resource  # Windows has no such module, and its private server must still start.

    held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + MAX_BYTES,) * 2)
    try:
        open_style(Path(file)).save(converted)
    except StyleForgeError as error:
        print(error, end="")
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _convert(*sys.argv[1:])
