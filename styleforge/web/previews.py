"""Checks a new photo or mask before the page takes it, and shows it as we decode it."""

from PIL import Image

from styleforge.media.reading import shrink
from styleforge.web import photos
from styleforge.web.forms import FileForm
from styleforge.web.publishing import data_url
from styleforge.web.replies import Reply
from styleforge.web.service import DEFAULT_SIDE, Visit


def photo(visit: Visit, form: FileForm) -> Reply:
    """At the default size, the preview and the first painting share one decoding."""
    read = photos.read_photo(visit.memo, form.file.path, visit.runner.media_device, DEFAULT_SIDE)
    return {"pictures": [data_url(read.picture, "jpeg")]}


def mask(visit: Visit, form: FileForm) -> Reply:
    """The preview is opaque where to paint."""
    coverage = photos.coverage(visit.memo, form.file.path, visit.runner.limits.side)
    shown = Image.new("RGBA", (small := shrink(coverage, DEFAULT_SIDE)).size, "white")
    shown.putalpha(small)
    return {"pictures": [data_url(shown, "png")]}
