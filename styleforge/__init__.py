"""Paint a photo in the style of a painting, on fused CUDA kernels."""

from styleforge import ops
from styleforge.api import Comparison, compare, stylize
from styleforge.engine.stylizer import Stylizer
from styleforge.errors import StyleForgeError
from styleforge.styles.store import list_styles
from styleforge.styles.style import Style

__all__ = [
    "Comparison",
    "Style",
    "StyleForgeError",
    "Stylizer",
    "compare",
    "list_styles",
    "ops",
    "stylize",
]
