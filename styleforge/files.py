"""Writing files so that a reader, a crash or a full disk never meets half of one."""

import contextlib
import secrets
from pathlib import Path

from styleforge.errors import StyleForgeError


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` with `data` in one step, making its folder if need be."""
    draft = path.parent / f".styleforge-{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise StyleForgeError(f"Cannot write {path}: {cause(error)}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def cause(error: OSError) -> str:
    """The system's reason for a failure, to end a sentence with."""
    return (error.strerror or str(error)).lower()
