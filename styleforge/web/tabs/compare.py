"""The Compare tab: both backends' pictures, and a chart of their times."""

from styleforge.timing.comparison import baselines
from styleforge.web import readouts
from styleforge.web.forms import Painting
from styleforge.web.publishing import FORMATS, publish_preview, url
from styleforge.web.replies import Reply
from styleforge.web.service import Visit


def compare(visit: Visit, form: Painting) -> Reply:
    pipeline = form.pipeline(visit)
    # A CPU is too slow to time fuse() as well.
    against = baselines(pipeline, layer_swap=pipeline.device.type == "cuda")
    result = form.request(visit).paint(pipeline, list(FORMATS), against, form.afresh)
    previews = {
        name: url(publish_preview(picture, f"{result.stem}-{name}", result.files[name]))
        for name, picture in result.pictures.items()
    }
    return {
        "pictures": [previews.get("fused", ""), previews["torch"]],
        "status": readouts.comparison_chart(result),
        "downloads": {name: url(files["png"]) for name, files in result.files.items()},
    }
