"""Starting the web app."""

import gradio as gr

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.styles.store import bundled_styles
from styleforge.web import live_feed, look, worker
from styleforge.web.page import build_page

MAX_UPLOAD = "200mb"
MAX_WAITING = 32


def launch(
    host: str | None = None, port: int | None = None, device: DeviceLike = None
) -> gr.Blocks:
    """Serve in the background. By default on 127.0.0.1, or where GRADIO_SERVER_NAME says."""
    first = worker.run(bundled_styles)[0]
    page = build_page(choose_device(device)).queue(max_size=MAX_WAITING)
    try:
        page.launch(
            server_name=host, server_port=port, prevent_thread_lock=True, ssr_mode=False,
            theme=look.theme(), css=look.css(), head=look.head(),
            footer_links=["api"], run_history=False,
            favicon_path=paths.thumbnail(first.name),
            max_file_size=MAX_UPLOAD, app_kwargs={"routes": [live_feed.route()]},
        )  # fmt: skip
    except OSError as error:
        where = f"{host or 'this machine'}, port {port or 'of its choosing'}"
        raise StyleForgeError(f"Cannot serve on {where}; try another host or port.") from error
    return page
