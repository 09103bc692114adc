"""Builds the page: our markup and scripts in Gradio's frame, beside the API's endpoints."""

import json
from typing import Any

import gradio as gr
import jinja2

from styleforge import networks, paths
from styleforge.media import JPEG_QUALITY
from styleforge.pipeline.controls import CONTROLS
from styleforge.runtime.backends import unavailable_reason
from styleforge.runtime.devices import device_name, why_not_gpu
from styleforge.styles.style import MAX_NAME
from styleforge.timing.contenders import LABELS
from styleforge.training.settings import default_schedule
from styleforge.web import forms, gallery, routes, service
from styleforge.web.actions import Actions
from styleforge.web.endpoints import Page, add_endpoints
from styleforge.web.hosting.fair_queue import address_of
from styleforge.web.hosting.janitor import keep_seconds
from styleforge.web.hosting.runner import Runner
from styleforge.web.memo import Cache
from styleforge.web.tabs import speed

SIDES = (512, 1024, 2048, 4096)
_START = """import(new URL("%s/main.js", document.baseURI))
  .then(({ start }) => start(() => trigger("submit")))"""


def build_page(runner: Runner, cache: Cache | None = None) -> Page:
    actions, static, keep = Actions(runner, cache), routes.static_url(), keep_seconds()
    with Page(
        actions,
        title="StyleForge",
        analytics_enabled=False,
        fill_width=True,
        delete_cache=(keep, keep),  # The janitor deletes first, except at shutdown.
    ) as page:
        app = gr.HTML(_markup(actions), js_on_load=_START % static, apply_default_css=False)
        if actions.borrowing:
            _relay(app, actions)
        add_endpoints(actions)
    return page


def head() -> str:
    return f'<link rel="stylesheet" href="{routes.static_url()}/look.css">'


def theme() -> gr.themes.Base:
    fonts = ["system-ui", "-apple-system", "Segoe UI", "Roboto", "sans-serif"]  # No web fonts.
    return gr.themes.Base(
        primary_hue="orange",
        neutral_hue="stone",
        radius_size="lg",
        font=fonts,
        font_mono=["ui-monospace", "monospace"],
    ).set(body_background_fill="*neutral_50", body_text_color_subdued="*neutral_500")


def _relay(app: gr.HTML, actions: Actions) -> None:
    """Adds the event through which server.js sends the actions that borrow a GPU."""

    async def relay(name: str, body: str, request: gr.Request) -> str:
        return json.dumps(await actions.answer(name, body, address_of(request)))

    name, body, reply = (gr.Textbox(visible="hidden") for _ in range(3))
    private: dict[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
    sent = gr.on(
        [app.submit],
        relay,
        [name, body],
        reply,
        js="() => styleforgeRelay.request",
        api_name="relay",
        trigger_mode="multiple",
        concurrency_limit=None,
        **private,
    )
    sent.success(None, reply, js="reply => styleforgeRelay.resolve(JSON.parse(reply))", **private)
    sent.failure(None, js="() => styleforgeRelay.reject()", **private)


def _markup(actions: Actions) -> str:
    runner, limits = actions.runner, actions.runner.limits
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("styleforge.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    sizes = [(side, f"{side} px") for side in SIDES if side <= (limits.side or side)]
    return templates.get_template("page.html").render(
        runner=runner,
        limits=limits,
        config={
            "relayed": actions.borrowing,
            "uploadMb": limits.upload_mb,
            "photos": limits.photos,
        },
        why_not_fused=unavailable_reason,
        why_not_gpu=why_not_gpu() if runner.device.type == "cpu" else None,
        device_name=device_name,
        keep_seconds=keep_seconds(),
        examples={name: gallery.asset_url(forms.example(name)) for name in forms.EXAMPLES},
        opening=gallery.asset_url(paths.OPENING),
        sizes=sizes + [(0, "Full size")] * (not limits.side),
        default_size=service.DEFAULT_SIDE,
        controls=CONTROLS,
        networks=networks,
        network_labels=[(name, networks.spec(name).label) for name in networks.NAMES],
        backends=LABELS,
        quality=JPEG_QUALITY,
        steps=default_schedule(runner.device.type).steps,
        max_name=MAX_NAME,
        speed=speed,
    )
