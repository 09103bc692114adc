"""The paths of StyleForge's files, which are in an installed package, or beside a checkout's."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

CUDA_SOURCES = _ROOT / "kernels" / "cuda"
CPU_SOURCES = _ROOT / "kernels" / "cpu"
MODELS = _ROOT / "models"
STYLE_LIST = MODELS / "styles.json"
V1_STYLE_LIST = MODELS / "styles-v1.json"
BENCHMARKS = _ROOT / "benchmarks"
ASSETS = _ROOT / "assets"
PHOTOS = ASSETS / "photos"
PAINTINGS = ASSETS / "paintings"
OPENING = ASSETS / "opening.webp"
"""The painting that the page opens on."""


def thumbnail(style: str) -> Path:
    """Returns the path of the gallery's picture of a bundled style."""
    return ASSETS / "thumbnails" / f"{style}.jpg"


def painting(style: str) -> Path:
    """Returns the path of the small copy of the work that a bundled style was trained on."""
    return PAINTINGS / f"{style}.webp"


def encoders() -> Path:
    """Returns the folder of the encoders that make a style of a picture."""
    return Path(os.environ.get("STYLEFORGE_ENCODER") or MODELS).absolute()


def kernel_cache() -> Path:
    """Returns the folder of compiled kernels, which is safe to delete at any time."""
    return Path(os.environ.get("STYLEFORGE_CACHE") or platformdirs.user_cache_dir("styleforge"))


def user_styles() -> Path:
    """Returns the folder of the styles that the user has learned or imported."""
    home = os.environ.get("STYLEFORGE_HOME") or platformdirs.user_data_dir("styleforge")
    return Path(home) / "styles"
