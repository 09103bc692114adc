"""The Live tab: opens the feed to which the browser then sends its camera's frames."""

from styleforge.pipeline.frames import shimmer_warning
from styleforge.web.forms import Look
from styleforge.web.live_feed import Feed
from styleforge.web.replies import Reply
from styleforge.web.service import Visit


def open_feed(visit: Visit, form: Look) -> Reply:
    feed = Feed(pipeline := form.pipeline(visit))
    visit.memo.put("feed", feed)  # This ends the visitor's previous feed.
    return {"feed": {"token": feed.token, "side": feed.side, "warning": shimmer_warning(pipeline)}}
