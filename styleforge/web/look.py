"""The theme, the style sheet and the script."""

import base64
from pathlib import Path

import gradio as gr

from styleforge import paths
from styleforge.styles.store import list_styles


def theme() -> gr.themes.Base:
    fonts = ["system-ui", "-apple-system", "Segoe UI", "Roboto", "sans-serif"]  # nothing to fetch
    return gr.themes.Base(
        primary_hue="orange", neutral_hue="stone", radius_size="lg", font=fonts,
        font_mono=["ui-monospace", "monospace"],
    ).set(
        body_background_fill="*neutral_50",
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_600",
    )  # fmt: skip


def head() -> str:
    return f'<script type="module">{_beside("look.js")}</script>'


def css() -> str:
    rules = [_beside("look.css")]
    for style in list_styles():
        jpeg = base64.b64encode(paths.thumbnail(style.name).read_bytes()).decode()
        rules.append(
            f'#styles input[value="{style.name}"]'
            f' {{ background-image: url("data:image/jpeg;base64,{jpeg}") !important; }}'
        )
    return "\n".join(rules)


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
