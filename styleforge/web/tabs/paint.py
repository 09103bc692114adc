"""The Paint tab: the picture under a slider, the timer and the downloads."""

from styleforge.web import readouts
from styleforge.web.forms import Painting
from styleforge.web.photos import photo_preview
from styleforge.web.publishing import FORMATS, publish_preview, url
from styleforge.web.replies import Reply
from styleforge.web.service import Visit


def paint(visit: Visit, form: Painting) -> Reply:
    pipeline = form.pipeline(visit)
    ahead = form.in_every_style(pipeline, visit)
    result = form.request(visit).paint(pipeline, list(FORMATS), afresh=form.afresh, ahead=ahead)
    files = result.files[pipeline.backend]
    pair = (
        photo_preview(visit.memo, result.upload, result.photo),
        publish_preview(result.pictures[pipeline.backend], result.stem, files),
    )
    result.watch.lap("preview")
    return {
        "pictures": [*map(url, pair)],
        "status": readouts.timer(result),
        "downloads": {format: url(file) for format, file in files.items()},
    }
