"""Makes styles with and without a dial, whatever the bundled ones have."""

import pytest

from styleforge.styles.store import bundled_styles, find_style
from styleforge.styles.style import Dial, Style

GENTLE, BOLD, DEFAULT = "etching-v1", "kandinsky-v1", 0.25


def with_dial(name, boldness=DEFAULT):
    """Returns a style whose dial runs from GENTLE to BOLD."""
    gentle, bold = find_style(GENTLE), find_style(BOLD)
    dials = {each: Dial(*gentle.weights(each), bold.weights(each).norms) for each in bold.networks}
    return Style(name, name, "", dials, boldness=boldness)


def every_end():
    """Returns each bundled style, and a test style, with each boldness that ends its dial."""
    styles = [*bundled_styles(), with_dial("dial")]
    return [
        pytest.param(style, boldness, id=f"{style.name}-{boldness}")
        for style in styles
        for boldness in ((0, 1) if style.has_dial() else (None,))
    ]
