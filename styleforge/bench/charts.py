"""Draws a benchmark's results as SVG, for the Speed tab and the manual.

The text takes the page's colour.
"""

import math
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from styleforge.timing.contenders import LABELS

WIDTH, MAX_BAR_WIDTH = 420, 300
"""A chart is narrow enough for a phone, and for two to fit side by side."""
STOCK = "#a8a29e"
COLOURS = {
    "fused-portable": "#fb923c",
    "fused-mma": "#f97316",
    "fused": "#ea580c",
    "fuse": "#fdba74",
    **dict.fromkeys(("compile", "onnxruntime", "openvino"), "#78716c"),
}
"""The keys are prefixes of the contenders' names."""
PLOTTED = ("torch", "compile", "compile-fp32", "fused-portable", "fused-mma", "fused")

Results = Mapping[str, Any]
Bar = tuple[str, float, str]
"""A contender's name, its value, and the bar's label."""


def main_size(results: Results) -> Mapping[str, Any]:
    """Returns the results for 1080p if that was measured, or else for the largest size."""
    return max(results["sizes"], key=lambda size: (size["height"] == 1080, _area(size)))


def main_medians(results: Results) -> dict[str, float]:
    """Returns each contender's median milliseconds at the main size."""
    return {name: row["median_ms"] for name, row in main_size(results)["contenders"].items()}


def contenders(results: Results) -> str:
    ms = main_medians(results)
    return _bars({LABELS[n]: [(n, each, f"{_number(each)} ms")] for n, each in ms.items()})


def memory(results: Results) -> str:
    peaks = main_size(results)["peak_mb"]
    return _bars({LABELS[name]: [(name, mb, f"{mb:,} MB")] for name, mb in peaks.items()})


def operators(results: Results) -> str:
    """Charts each operator's first shape in the contiguous layout, each on its own scale."""
    groups: dict[str, tuple[str, list[Bar]]] = {}
    for row in results["operators"]:
        us = {
            name: spread["median"] for name, spread in row["forward_us"].items() if name != "copy"
        }
        bars = [
            (name, us[name] / max(us.values()), f"{_number(us[name])} µs {name}")
            for name in sorted(us, key=["eager", "compile", "fused"].index)
        ]
        groups.setdefault(
            row["operator"].split()[0], (f"{row['operator']} {tuple(row['shape'])}", bars)
        )
    return _bars(dict(groups.values()))


def layers(results: Results) -> str:
    """Charts each layer's time, with the stock bar above the fused one."""
    ms, left, step = results["layers_ms"], 170, 24
    most = max(each for row in ms.values() for each in row.values())
    parts = []
    for row, layer in enumerate(ms["torch"]):
        parts.append(_text(0, row * step + 15, layer, 11))
        for index, name in enumerate(ms):
            y = row * step + (2 + 10 * index if len(ms) > 1 else 7)
            label = f"{_number(ms[name][layer])} ms" + f" {LABELS[name].split()[0]}" * (row == 0)
            parts.append(_bar(left, y, 160 * ms[name][layer] / most, 9, name, label, 10))
    return _svg(parts, step * len(ms["torch"]))


def by_size(results: Results) -> str:
    """Charts time against the number of pixels, on log-log axes."""
    sizes = sorted(results["sizes"], key=_area)
    names = [name for name in PLOTTED if name in sizes[0]["contenders"]]
    ms = {name: [size["contenders"][name]["median_ms"] for size in sizes] for name in names}
    low = math.floor(math.log10(min(map(min, ms.values()))))
    high = math.floor(math.log10(max(map(max, ms.values())))) + 1
    areas = [math.log(_area(size)) for size in sizes]
    xs = [80 + 300 * (area - areas[0]) / (areas[-1] - areas[0] or 1) for area in areas]

    def y(log: float) -> float:
        return 190 - 180 * (log - low) / (high - low)

    parts = [
        _text(x, 208, size_name(size), 11, "middle") for x, size in zip(xs, sizes, strict=True)
    ]
    for power in range(low, high + 1):
        parts.append(f'<path d="M62 {y(power):.1f}H{WIDTH}" stroke="{STOCK}" opacity=".35"/>')
        time = f"{10**power:g} ms" if power < 3 else f"{10 ** (power - 3)} s"
        parts.append(_text(56, y(power) + 4, time, 11, "end"))
    for index, name in enumerate(names):
        points = [(x, y(math.log10(each))) for x, each in zip(xs, ms[name], strict=True)]
        colour, line = _colour(name), " ".join(f"{a:.1f},{b:.1f}" for a, b in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{a:.1f}" cy="{b:.1f}" r="3.5" fill="{colour}"/>' for a, b in points]
        label = f"{LABELS[name]}: {' · '.join(map(_number, ms[name]))} ms"
        parts.append(_bar(0, 222 + 17 * index, 10, 10, name, label, 11))
    return _svg(parts, 222 + 17 * len(names))


def summary(results: Results) -> str:
    """Returns the charts of the contenders and the layers as one SVG, on a white background."""
    where = f"{results['network']} at {size_name(main_size(results))} on {results['device']}"
    height = 24 * len(results["layers_ms"]["torch"]) + 80
    parts = [
        f'<rect width="920" height="{height}" rx="10" fill="#fff"/>',
        _text(20, 30, f"Median time, {where}", 14),
        _text(480, 30, "Time of each layer", 14),
        *(
            f'<svg x="{x}" y="50" width="{WIDTH}" height="{height}">{chart(results)}</svg>'
            for x, chart in ((20, contenders), (480, layers))
        ),
    ]
    return _svg(parts, height, 920).replace("<svg ", '<svg color="#292524" ', 1) + "\n"


def size_name(size: Mapping[str, Any]) -> str:
    return f"{size['width']}×{size['height']}"


def _area(size: Mapping[str, Any]) -> int:
    return size["width"] * size["height"]


def _bars(groups: Mapping[str, list[Bar]]) -> str:
    most = max((value for bars in groups.values() for _, value, _ in bars), default=0) or 1
    parts, y = [], 0
    for title, bars in groups.items():
        parts.append(_text(0, y + 13, title, 12))
        y += 19
        for name, value, label in bars:
            parts.append(_bar(0, y, MAX_BAR_WIDTH * value / most, 13, name, label, 12))
            y += 16
        y += 6
    return _svg(parts, y)


def _bar(x: float, y: float, width: float, height: int, name: str, label: str, size: int) -> str:
    width, colour = max(width, 1.5), _colour(name)
    box = f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" rx="2" fill="{colour}"/>'
    return box + _text(x + width + 5, y + height / 2 + size / 3, label, size)


def _colour(name: str) -> str:
    return next((each for start, each in COLOURS.items() if name.startswith(start)), STOCK)


def _text(x: float, y: float, label: str, size: int, anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} font-size="{size}" fill="currentColor">{escape(label)}</text>'


def _number(value: float) -> str:
    return f"{value:,.{3 if value < 0.1 else 2 if value < 10 else 1 if value < 100 else 0}f}"


def _svg(parts: Iterable[str], height: int, width: int = WIDTH) -> str:
    head = f'viewBox="0 0 {width} {height}" preserveAspectRatio="xMinYMin" font-family="sans-serif"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {head}>', *parts, "</svg>"])
