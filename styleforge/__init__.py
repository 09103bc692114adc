"""Paint a photo in the style of a painting, on fused kernels for GPU and CPU."""

from styleforge import nn, ops
from styleforge.api import Comparison, compare, learn, sheet, stylize, stylize_files, stylize_video
from styleforge.engine.stylizer import Stylizer
from styleforge.errors import StyleForgeError
from styleforge.nn import fuse
from styleforge.styles.store import import_style, list_styles, remove_style
from styleforge.styles.style import Style

__all__ = [
    "Comparison",
    "Style",
    "StyleForgeError",
    "Stylizer",
    "compare",
    "fuse",
    "import_style",
    "learn",
    "list_styles",
    "nn",
    "ops",
    "remove_style",
    "sheet",
    "stylize",
    "stylize_files",
    "stylize_video",
]
