"""The words that a shell completes. They are found without torch, which takes seconds to load."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator

import safetensors

from styleforge import networks, paths


def words(*choices: str) -> Callable[[], tuple[str, ...]]:
    return lambda: choices


network_names = words(*networks.NAMES)


def style_names() -> list[str]:
    bundled = [entry["name"] for entry in json.loads(paths.STYLE_LIST.read_bytes())]
    return list(dict.fromkeys([*bundled, *own_style_names()]))


def own_style_names() -> list[str]:
    """Leaves out a name that needs quotes, since a shell would insert it as it is."""
    return [name for name in _stored_names() if re.fullmatch(r"\w[\w.-]*", name)]


def _stored_names() -> Iterator[str]:
    for file in sorted(paths.user_styles().glob("*.safetensors")):
        with (
            contextlib.suppress(
                OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError
            ),
            safetensors.safe_open(file, "numpy") as stored,
        ):
            yield str(json.loads(stored.metadata()["styleforge"])["name"])
