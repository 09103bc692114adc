"""A benchmark's results as Markdown, for the terminal and for the manual."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from styleforge.bench.charts import main_size, size_name
from styleforge.bench.ladder import LABELS
from styleforge.bench.timing import STAGES

OPERATOR_HEADS = {
    "copy": "Copy",
    "eager": "Eager",
    "compile": "torch.compile",
    "fused": "Fused",
}


def markdown(results: dict[str, Any]) -> str:
    facts = results["device"], results.get("vectors"), f"torch {results['torch']}", results["date"]
    parts = [f"{', '.join(filter(None, facts))}."]
    parts += _engine(results) if results["sizes"] else []
    parts += [_big(results["big"])] if "big" in results else []
    parts += [_photos(results["photos"])] if "photos" in results else []
    parts += _operators(results) if "operators" in results else []
    parts += _jobs(results["jobs"]) if "jobs" in results else []
    parts += _video(results["video"]) if "video" in results else []
    parts += [results["why_not_fused"]] if results["why_not_fused"] else []
    return "\n\n".join(parts)


def _engine(results: dict[str, Any]) -> list[str]:
    sizes = results["sizes"]
    heads = [size_name(size) for size in sizes]
    rows = {name: [size["contenders"][name] for size in sizes] for name in sizes[0]["contenders"]}

    def ladder(title: str, cells: dict[str, list[str]]) -> str:
        return _table([title, *heads], ([LABELS[name], *row] for name, row in cells.items()))

    parts = [
        ladder(
            "Median ms (10th–90th percentile)",
            {name: [_spread(cell) for cell in row] for name, row in rows.items()},
        ),
    ]
    if "fused" in rows:
        speedups = {
            name: [
                f"{cell['median_ms'] / fused['median_ms']:.1f}×"
                for cell, fused in zip(row, rows["fused"], strict=True)
            ]
            for name, row in rows.items()
            if name != "fused"
        }
        agreement = {
            name: [_decibels(cell["psnr_db"]) for cell in row]
            for name, row in rows.items()
            if name != "torch"
        }
        parts += [ladder("Fused speed-up over", speedups), ladder("PSNR against fp32", agreement)]
    first_calls = {n: [f"{cell['first_call_ms']:,.0f}" for cell in row] for n, row in rows.items()}
    peaks = {n: [f"{size['peak_mb'][n]:,}" for size in sizes] for n in sizes[0]["peak_mb"]}
    parts += [ladder("Peak memory, MB", peaks)] if peaks else []
    parts += [ladder("First call, ms", first_calls), _request(sizes, heads), _layers(results)]
    return parts if results["why_not_fused"] else parts + _engine_facts(results)


def _request(sizes: list[dict[str, Any]], heads: list[str]) -> str:
    columns = [size["stages_ms"] for size in sizes]
    rows = {STAGES[stage]: [each[stage] for each in columns] for stage in columns[0]}
    rows["All but the PNG"] = [sum(each.values()) - each["encode"] for each in columns]
    cells = ([name, *(f"{ms:,.1f}" for ms in row)] for name, row in rows.items())
    return _table(["A request by stage, ms", *heads], cells)


def _layers(results: dict[str, Any]) -> str:
    ms = results["layers_ms"]
    rows = (
        [layer, *(f"{1000 * each[layer]:,.0f}" for each in ms.values())] for layer in ms["torch"]
    )
    return _table(
        [f"Layers at {size_name(main_size(results))}, µs", *map(LABELS.__getitem__, ms)], rows
    )


def _big(big: dict[str, Any]) -> str:
    def cells(name: str, row: dict[str, Any]) -> list[str]:
        runs = ("{ms:,.0f} ms in {gib:.2f} GiB".format(**row[key]) for key in ("free", "capped"))
        return [LABELS[name], *runs, _decibels(row["psnr_db"])]

    head = [
        size_name(big),
        "With all memory",
        f"Capped at {big['cap_gib']} GiB",
        "PSNR between them",
    ]
    return _table(head, (cells(*row) for row in big["contenders"].items()))


def _photos(photos: list[dict[str, Any]]) -> str:
    def cells(photo: dict[str, Any]) -> list[str]:
        megapixels, seconds = photo["width"] * photo["height"] / 1e6, photo["seconds"]
        gib = f"{photo['gib']:.2f}" if photo["gib"] else ""
        return [size_name(photo), f"{megapixels:.0f}", f"{seconds:.1f}",
                f"{seconds / megapixels:.2f}", gib]  # fmt: skip

    head = ["A whole photo", "Megapixels", "Seconds", "For each megapixel", "Process's peak, GiB"]
    return _table(head, map(cells, photos))


def _engine_facts(results: dict[str, Any]) -> list[str]:
    set_up, parity = results["set_up"], results["parity_db"]
    new = set_up["first_call_at_a_new_size_ms"]
    on_cpu = results["path"] == "cpu"
    worst = min(parity, key=lambda style: parity[style] or float("inf"))
    return [
        _table(
            ["First call at a new size, ms", *(size.replace("x", "×") for size in new)],
            ([LABELS[n], *(f"{ms[n]:.0f}" for ms in new.values())] for n in ("torch", "fused")),
        ),
        f"Compiling the engine's kernels, once for each machine, takes "
        f"{set_up['compile_kernels_ms'] / 1000:.1f} s{'' if on_cpu else ' on one core'}.",
        f"Over all {len(parity)} styles, the example photos and {'four' if on_cpu else 'five'} "
        f"sizes, the worst PSNR of fused against fp32 is {_decibels(parity[worst])} ({worst}).",
    ]


def _operators(results: dict[str, Any]) -> list[str]:
    rows, on_cpu = results["operators"], results.get("path") == "cpu"

    def table(title: str, key: str) -> str:
        cells = [_operator_cells(row[key]) for row in rows]
        lines = (
            [f"{row['operator']} {tuple(row['shape'])}", *(f"{a[h]} / {b[h]}" for h in a)]
            for row, a, b in zip(rows[::2], cells[::2], cells[1::2], strict=True)
        )
        return _table([title, *cells[0]], lines)

    worst = min(rows, key=lambda row: row["psnr_db"] or float("inf"))
    return [
        f"The operators in {'float32' if on_cpu else 'float16'}. Each cell is contiguous / "
        "channels-last, and the speed-up is over the quickest stock column.",
        table("Forward, median µs", "forward_us"),
        *([] if on_cpu else [table("Forward and backward, median µs", "both_us")]),
        f"The operators' worst PSNR against fp32 is {_decibels(worst['psnr_db'])} "
        f"({worst['operator']}).",
    ]


def _jobs(jobs: dict[str, Any]) -> list[str]:
    learning = jobs["learning"]
    times = [
        [f"`{backend}` backend, {state}", f"{seconds:.1f}"]
        for key, state in (("first_s", "first in the process"), ("warm_s", "warm"))
        for backend, seconds in learning[key].items()
    ]
    title = "Learning a style: {steps} steps of {batch}×{crop}×{crop}".format(**learning)
    parts = [_table([title, "Seconds"], times)]
    if folder := jobs.get("folder"):
        medians = {name: statistics.median(rates) for name, rates in folder["rates"].items()}
        rows = (
            [
                "A plain PyTorch loop" if name == "loop" else f"`apply --backend {name}`",
                f"{medians[name]:.1f} ({min(rates):.1f}–{max(rates):.1f})",
                f"{medians[name] / medians['loop']:.1f}×",
            ]
            for name, rates in folder["rates"].items()
        )
        title = "{files} JPEGs of {width}×{height}, {cores} cores".format(**folder)
        parts.append(_table([title, "Pictures a second (least–most)", "Speed-up"], rows))
    return parts


def _video(video: dict[str, Any]) -> list[str]:
    def steadiness(name: str, row: dict[str, Any]) -> list[str]:
        flicker = [f"{row[key]:.1f}" for key in ("still_levels", "pan_levels")]
        if "shift_db" not in row:
            return ["Not painted", "", *flicker]
        worst = min(row["shift_db_by_style"].values())
        return [f"`{name}`", f"{row['shift_db']:.1f} ({worst:.1f})", *flicker]

    size = "{width}×{height}".format(**video)
    return [
        _table(
            [
                f"Mean of {video['styles']} styles", "Shift consistency, dB (worst style)",
                "Flicker in a noisy still scene", "Flicker in a slow pan",
            ],
            (steadiness(*row) for row in video["steadiness"].items()),
        ),
        _table(
            [f"A frame of {size}, norms remembering", "Median ms", "Frames a second"],
            ([LABELS[n], f"{ms:.2f}", f"{1000 / ms:.1f}"] for n, ms in video["frame_ms"].items()),
        ),
        _table(
            [f"A whole clip of {size}, {video['cores']} cores", "Frames a second",
             "Peak MB, host", "Peak MB, GPU"],
            (
                [f"{clip['frames']} frames", f"{clip['frames_a_second']:.1f}",
                 *(f"{clip[key]:,}" if clip[key] else "" for key in ("host_mb", "gpu_mb"))]
                for clip in video["clips"]
            ),
        ),
    ]  # fmt: skip


def _operator_cells(spreads: dict[str, dict[str, float]]) -> dict[str, str]:
    us = {head: spreads[name]["median"] for name, head in OPERATOR_HEADS.items() if name in spreads}
    cells = {head: f"{each:,.{1 if each < 100 else 0}f}" for head, each in us.items()}
    stock = min(each for head, each in us.items() if head not in ("Copy", "Fused"))
    cells["Speed-up"] = f"{stock / us['Fused']:.1f}"
    return cells | ({"Fused ÷ copy": f"{us['Fused'] / us['Copy']:.2f}"} if "Copy" in us else {})


def _spread(timing: dict[str, float]) -> str:
    digits = 2 if timing["median_ms"] < 150 else 0
    return "{median_ms:,.{0}f} ({p10_ms:,.{0}f}–{p90_ms:,.{0}f})".format(digits, **timing)


def _decibels(psnr: float | None) -> str:
    return "identical" if psnr is None else f"{psnr:.1f} dB"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["-", *["-:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
