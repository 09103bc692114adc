"""Paint a photo in the style of a painting, on fused CUDA kernels."""

from styleforge import nn, ops
from styleforge.api import Comparison, compare, stylize
from styleforge.engine.stylizer import Stylizer
from styleforge.errors import StyleForgeError
from styleforge.nn import fuse
from styleforge.styles.store import list_styles
from styleforge.styles.style import Style

__all__ = [
    "Comparison",
    "Style",
    "StyleForgeError",
    "Stylizer",
    "compare",
    "fuse",
    "list_styles",
    "nn",
    "ops",
    "stylize",
]
