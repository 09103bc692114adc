"""Writes the published figures from benchmarks/. `make figures` runs this.

A page marks each place by `<!-- figures: BLOCK [RECORD] -->` and `<!-- end -->`. The text between
them is replaced by that block, made from `benchmarks/RECORD.json`.
"""

import re
from collections.abc import Callable
from pathlib import Path

from styleforge.bench import charts
from styleforge.bench.records import recorded
from styleforge.bench.report import markdown
from tools.figures import hosting, summary

ROOT = Path(__file__).parents[2]
BLOCKS: dict[str, Callable[..., str]] = {
    "headline": summary.headline,
    "summary": summary.summary,
    "bench": markdown,
    "clicks": hosting.clicks,
    "workers": hosting.workers,
    "largest-jobs": hosting.largest_jobs,
    "load": hosting.load,
}
_PLACE = re.compile(r"(<!-- figures: ([^>]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def fill(page: str) -> str:
    def block(place: re.Match[str]) -> str:
        name, *records = place[2].split()
        return f"{place[1]}\n{BLOCKS[name](*map(recorded, records))}\n\n{place[3]}"

    return _PLACE.sub(block, page)


def outdated() -> dict[Path, str]:
    """Returns the new text of each file whose figures are not the recorded ones."""
    pages = ROOT / "README.md", *ROOT.glob("docs/*.md")
    texts = {page: fill(page.read_text("utf-8")) for page in pages}
    texts[ROOT / "assets/speed.svg"] = charts.summary(recorded("h200"))
    return {file: text for file, text in texts.items() if text != file.read_text("utf-8")}
