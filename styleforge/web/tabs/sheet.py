"""The All styles tab: the photo in every style, as one picture."""

import contextlib

from pydantic import Field

from styleforge.media.picture import Picture
from styleforge.pipeline.controls import SHEET_SIDE
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.sheet import lay_out
from styleforge.styles.store import find_blend, styles_on
from styleforge.web import readouts
from styleforge.web.forms import MAX_OWN, JobForm, Painting, Upload, own_styles
from styleforge.web.hosting.jobs import Work
from styleforge.web.publishing import FORMATS, photo_stem, publish, publish_preview, url
from styleforge.web.service import Visit


class SheetForm(Painting, JobForm):
    own: list[Upload] = Field(default=[], max_length=MAX_OWN)


def start(visit: Visit, form: SheetForm) -> Work:
    request, options = form.request(visit), form.options(visit, max_side=SHEET_SIDE)
    own = [each for each in own_styles(visit, form.own) if form.network in (None, *each.networks)]
    pipelines = [
        ImagePipeline(each.at(form.boldness) if each.has_dial(form.network) else each, options)
        for each in map(find_blend, [*own, *styles_on(form.network)])
    ]
    tiles, count = [], len(pipelines)
    yield readouts.progress(0, count, "Getting ready.")
    with contextlib.closing(request.paint_tiles(pipelines)) as painted:
        for tile in painted:
            tiles.append(tile)
            yield readouts.progress(len(tiles), count, f"Painted {len(tiles)} of {count} styles.")
    sheet, stem = Picture.of(lay_out(tiles)), f"{photo_stem(request.upload)}-styles"
    files = {format: publish(sheet, stem, format) for format in FORMATS}
    summary = readouts.note(f"{count} styles, each at up to {SHEET_SIDE} px.")
    return {
        "pictures": [url(publish_preview(sheet, stem, files))],
        "status": summary + readouts.adjustments(options, form.boldness),
        "downloads": {format: url(file) for format, file in files.items()},
    }
