"""Starts the web app."""

import gradio as gr

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.media.limits import set_max_pixels
from styleforge.runtime.backends import choose_backend, unavailable_reason
from styleforge.runtime.devices import DeviceLike
from styleforge.styles.store import bundled_styles
from styleforge.web import assets, live_feed
from styleforge.web.hosting import guard, janitor, worker
from styleforge.web.hosting.choice import choose_runner
from styleforge.web.memo import Cache
from styleforge.web.page import build_page

MAX_WAITING = 64
MAX_SESSIONS = 1000


def launch(
    host: str | None = None,
    port: int | None = None,
    device: DeviceLike = None,
    public: bool = False,
) -> gr.Blocks:
    """Serves in the background. The default host is GRADIO_SERVER_NAME, or else 127.0.0.1.

    `public` applies the limits that a Space has.
    """
    first = worker.run(bundled_styles)[0]
    runner = choose_runner(device, public)
    choose_backend("auto", unavailable_reason(runner.device))  # This logs why not "fused".
    limits = runner.limits
    set_max_pixels(limits.upload_megapixels * 10**6)
    janitor.claim_folder()
    janitor.disable_statistics()
    cache = Cache(runner.media_device, janitor.keep_seconds())
    page = build_page(runner, cache).queue(max_size=MAX_WAITING)
    routes = [] if runner.borrows else [live_feed.route()]
    try:
        page.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            ssr_mode=False,
            theme=assets.theme(),
            css=assets.css(),
            head=assets.head(),
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            favicon_path=paths.thumbnail(first.name),
            max_file_size=f"{limits.upload_mb}mb",
            state_session_capacity=MAX_SESSIONS,
            app_kwargs={"routes": routes, "middleware": guard.middleware(limits)},
        )
    except OSError as error:
        where = f"{host or 'this machine'}, port {port or 'of its choosing'}"
        raise StyleForgeError(f"Cannot serve on {where}; try another host or port.") from error
    janitor.Janitor(page, limits.is_public, cache).start()
    return page
