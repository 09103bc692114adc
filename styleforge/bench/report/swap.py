"""The tables of the layer swap."""

from typing import Any

from styleforge.bench.report.cells import decibels, table

TITLES = {
    "layer": "A small layer, µs a call by the wall clock",
    "model": "A whole model, ms",
    "graph": "GroupNorm(32) by graph replay, µs",
}
HEADS = {"stock": "Stock", "fused": "`fuse()`", "liger": "Liger"}
MARKS = {"contiguous": "", "channels-last": " CL"}


def swap_tables(rows: list[dict[str, Any]]) -> list[str]:
    timed = [row for row in rows if "us" in row]
    parts = [
        f"The layer swap in {row['dtype']}, eager, with random weights. A time is the median "
        "(10th–90th percentile) in that side's better layout: contiguous, or channels-last (CL). "
        "The PSNR is against stock, in the worse layout."
        for row in timed[:1]
    ]
    for kind, title in TITLES.items():
        if cells := {row["name"]: _cells(row) for row in timed if row["kind"] == kind}:
            heads = list(dict.fromkeys(head for each in cells.values() for head in each))
            lines = ([name, *(each.get(h, "") for h in heads)] for name, each in cells.items())
            parts.append(table([title, *heads], lines))
    if any(row["kind"] == "graph" and "liger" not in row["us"] for row in timed):
        parts.append("Liger was left out: liger-kernel is not installed.")
    return parts + [swap_line(row) for row in rows if "missing" in row]


def swap_line(row: dict[str, Any]) -> str:
    """Returns one row in a line, to show as soon as it is measured."""
    if "missing" in row:
        return f"{row['name']} was left out: {row['missing']} is not installed."
    cells = "; ".join(f"{head.strip('`')} {cell}" for head, cell in _cells(row).items())
    return f"{TITLES[row['kind']]}: {row['name']}: {cells}"


def _cells(row: dict[str, Any]) -> dict[str, str]:
    unit = 1000 if row["kind"] == "model" else 1
    cells, best, others = {}, {}, []
    for name, layouts in row["us"].items():
        (layout, us), (_, other) = sorted(layouts.items(), key=lambda each: each[1]["median"])
        median, p10, p90 = (_figure(us[key] / unit) for key in ("median", "p10", "p90"))
        cells[HEADS[name]] = f"{median} ({p10}–{p90}){MARKS[layout]}"
        best[name] = us["median"]
        others.append(_figure(other["median"] / unit))
    cells["Speed-up"] = f"{best['stock'] / best['fused']:.2f}×"
    cells["PSNR"] = decibels(row["psnr_db"]["fused"])
    if "gradients_db" in row:
        cells["PSNR of gradients"] = decibels(row["gradients_db"]["fused"])
    if "liger" in best:
        cells["Over Liger"] = f"{best['liger'] / best['fused']:.1f}×"
        cells["Liger's PSNR"] = decibels(row["psnr_db"]["liger"])
    if row["kind"] == "model":
        cells["Norms swapped / merged / left"] = "{swapped} / {merged} / {left}".format(
            **row["norms"]
        )
    return cells | {"In the other layout": " / ".join(others)}


def _figure(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
