"""Starts the web app."""

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.media.limits import set_max_pixels
from styleforge.runtime.backends import choose_backend, unavailable_reason
from styleforge.runtime.devices import DeviceLike
from styleforge.styles.store import bundled_styles
from styleforge.web import rest
from styleforge.web.actions import MAX_PICTURES
from styleforge.web.endpoints import Page
from styleforge.web.hosting import guard, janitor, worker
from styleforge.web.hosting.choice import choose_runner
from styleforge.web.hosting.fair_queue import trust_proxies_of_a_space
from styleforge.web.memo import Cache
from styleforge.web.page import build_page, head, theme
from styleforge.web.routes import routes

MAX_EVENTS = 2 * MAX_PICTURES
"""Gradio starts this many events at once. They then wait in our queue, or are turned away."""
MAX_ARRIVING = 1024
MAX_SESSIONS = 16
"""No event has state, so a session that Gradio drops is not missed."""


def launch(
    host: str | None = None,
    port: int | None = None,
    device: DeviceLike = None,
    public: bool = False,
) -> Page:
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
    trust_proxies_of_a_space()
    cache = Cache(runner.media_device, janitor.keep_seconds())
    page = build_page(runner, cache)
    janitor.bound_queue_records(page.queue(max_size=MAX_ARRIVING))
    try:
        page.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            ssr_mode=False,
            theme=theme(),
            head=head(),
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            favicon_path=paths.thumbnail(first.name),
            max_file_size=f"{limits.upload_mb}mb",
            max_threads=MAX_EVENTS,
            state_session_capacity=MAX_SESSIONS,
            app_kwargs={
                "routes": [*rest.routes(page.actions), *routes(page.actions)],
                "middleware": guard.middleware(limits),
            },
        )
    except OSError as error:
        where = f"{host or 'this machine'}, port {port or 'of its choosing'}"
        raise StyleForgeError(f"Cannot serve on {where}; try another host or port.") from error
    janitor.Janitor(page, limits.is_public, cache).start()
    return page


def serve_until_interrupted(page: Page) -> None:
    """Jobs are stopped before Python exits, which would shut their threads down under them."""
    page.block_thread()
    page.actions.jobs.stop()
