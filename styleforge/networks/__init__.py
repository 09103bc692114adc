"""The registry of networks.

Each is defined once, in stock torch.nn. That is the baseline, the reference and the source of the
engine's plan. This module imports no torch, so that the command line's help can name them.
"""

import functools
import pkgutil
from typing import TYPE_CHECKING

from styleforge.errors import StyleForgeError

if TYPE_CHECKING:
    from styleforge.networks.base import Network, NetworkSpec

_CLASSES = {
    "classic": "styleforge.networks.classic:Classic",
    "steady": "styleforge.networks.steady:Steady",
}
NAMES = tuple(_CLASSES)
DEFAULT = NAMES[0]


def check_network(name: str) -> None:
    if name not in NAMES:
        raise StyleForgeError(f"The network must be {' or '.join(NAMES)}, not {name!r}.")


@functools.cache
def network_class(name: str) -> type["Network"]:
    check_network(name)
    return pkgutil.resolve_name(_CLASSES[name])


def spec(name: str) -> "NetworkSpec":
    return network_class(name).spec


def blank(name: str) -> "Network":
    return network_class(name).blank()


def for_video() -> str:
    """Names the network that paints video by default."""
    return next(name for name in NAMES if spec(name).for_video)
