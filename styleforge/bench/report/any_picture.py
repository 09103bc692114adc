"""The tables of a style that is made from a picture."""

from typing import Any

from styleforge.bench.report.cells import spread, table

PICTURES = {"ordinary": "1024 pixels on its longer side", "large": "12 megapixels"}
WAYS = {
    "adain": "AdaIN, PyTorch fp32",
    "adain-cl": "AdaIN, PyTorch fp32, channels-last",
    "adain-fp16": "AdaIN, PyTorch fp16",
    "adain-fp16-cl": "AdaIN, PyTorch fp16, channels-last",
    "torch": "StyleForge, PyTorch fp32",
    "fused": "StyleForge, fused kernels",
}
_TIME = "Median ms (10th–90th percentile)"


def any_picture_tables(results: dict[str, Any]) -> list[str]:
    times = results["painting"]
    best = min(row["median_ms"] for name, row in times.items() if name.startswith("adain"))
    return [
        table(
            ["From a decoded picture to its style", _TIME],
            ([PICTURES[name], spread(row)] for name, row in results["style"].items()),
        ),
        table(
            [
                "A new style, and a painting of {width}×{height}".format(**results),
                _TIME,
                "Speed-up over AdaIN's best",
            ],
            ([WAYS[n], spread(row), f"{best / row['median_ms']:.1f}×"] for n, row in times.items()),
        ),
    ]
