"""Paint a photo in the style of a painting, on fused kernels for GPU and CPU.

Each export is imported on first use, so that the command line's help needs no torch, and the
operators need nothing that lies above them.
"""

import importlib
from typing import TYPE_CHECKING, Any

from styleforge import _registration
from styleforge.errors import StyleForgeError

if TYPE_CHECKING:
    from styleforge import nn, ops
    from styleforge.api import (
        Comparison,
        Style,
        Stylizer,
        compare,
        export_onnx,
        import_style,
        learn,
        list_styles,
        remove_style,
        sheet,
        style_from,
        stylize,
        stylize_files,
        stylize_video,
    )
    from styleforge.nn import fuse

__version__ = "0.2.0"

__all__ = [
    "Comparison",
    "Style",
    "StyleForgeError",
    "Stylizer",
    "compare",
    "export_onnx",
    "fuse",
    "import_style",
    "learn",
    "list_styles",
    "nn",
    "ops",
    "remove_style",
    "sheet",
    "style_from",
    "stylize",
    "stylize_files",
    "stylize_video",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("nn", "ops"):
        return importlib.import_module(f"{__name__}.{name}")
    module = importlib.import_module(f"{__name__}.{'nn' if name == 'fuse' else 'api'}")
    return globals().setdefault(name, getattr(module, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_registration.register_operators_with_torch()
