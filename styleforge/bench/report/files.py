"""The tables of one photo from file to file."""

from typing import Any

from styleforge.bench.charts import size_name
from styleforge.bench.report.cells import decibels, spread, table
from styleforge.timing.stopwatch import STAGES

WAYS = {
    "plain": "The plain script: Pillow, PyTorch fp32",
    "plain-fused": "Pillow, fused kernels",
    "torch": "Our codecs, PyTorch fp32",
    "fused": "Our codecs, fused kernels",
    "stylize_files": "The same through `stylize_files`",
}
FORMATS = {".jpg": "JPEG", ".png": "PNG"}


def file_tables(files: dict[str, Any]) -> list[str]:
    parts = []
    if sizes := files.get("sizes"):
        parts += [_ladder(size, suffix) for size in sizes for suffix in FORMATS]
        stages = (
            [STAGES[stage], *(f"{size['stages_ms'][stage]:.2f}" for size in sizes)]
            for stage in sizes[0]["stages_ms"]
        )
        parts.append(table(["By stage, ms", *map(size_name, sizes)], stages))
        if not all(size["nvjpeg"] for size in sizes):
            parts.append("Pillow decoded the JPEGs here, and not nvJPEG.")
        none, every = (files["controls"][name] for name in ("none", "all"))
        parts.append(
            f"At {size_name(sizes[0])}, `stylize` takes {spread(none)} ms, and {spread(every)} ms "
            "with stroke, strength, colours and a mask."
        )
    head = [f"PNG encoding, {files['cores']} cores", "Pillow, ms", "Ours, ms", "Speed-up", "Size"]
    return [*parts, table(head, map(_png, files["png"]))]


def _ladder(size: dict[str, Any], suffix: str) -> str:
    ways = size["formats"][suffix]
    rows = (
        [
            WAYS[name],
            spread(row),
            f"{ways['plain']['median_ms'] / row['median_ms']:.1f}×",
            f"{row['first_call_ms']:,.0f}",
            f"{row['bytes'] / 1000:,.0f}",
            "" if name == "plain" else decibels(row["psnr_db"]),
        ]
        for name, row in ways.items()
    )
    title = f"{size_name(size)}, JPEG to {FORMATS[suffix]}"
    return table([title, "Median ms", "Speed-up", "First call, ms", "kB", "PSNR"], rows)


def _png(row: dict[str, Any]) -> list[str]:
    pillow, ours = row["pillow"], row["ours"]
    return [
        size_name(row) + ", the photo's colours" * row["keep_colors"],
        spread(pillow),
        spread(ours),
        f"{pillow['median_ms'] / ours['median_ms']:.1f}×",
        f"{ours['bytes'] / pillow['bytes'] - 1:+.1%}",
    ]
