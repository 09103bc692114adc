"""The tables of a whole network."""

from typing import Any

from styleforge.bench.charts import main_size, size_name
from styleforge.bench.report.cells import decibels, spread, table
from styleforge.timing.contenders import LABELS


def engine_tables(results: dict[str, Any]) -> list[str]:
    sizes = results["sizes"]
    heads = [size_name(size) for size in sizes]
    rows = {name: [size["contenders"][name] for size in sizes] for name in sizes[0]["contenders"]}

    def by_contender(title: str, cells: dict[str, list[str]]) -> str:
        return table([title, *heads], ([LABELS[name], *row] for name, row in cells.items()))

    parts = [
        by_contender(
            "Median ms (10th–90th percentile)",
            {name: [spread(cell) for cell in row] for name, row in rows.items()},
        )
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
            name: [decibels(cell["psnr_db"]) for cell in row]
            for name, row in rows.items()
            if name != "torch"
        }
        parts += [
            by_contender("Fused speed-up over", speedups),
            by_contender("PSNR against fp32", agreement),
        ]
    first_calls = {n: [f"{cell['first_call_ms']:,.0f}" for cell in row] for n, row in rows.items()}
    peaks = {n: [f"{size['peak_mb'][n]:,}" for size in sizes] for n in sizes[0]["peak_mb"]}
    parts += [by_contender("Peak memory, MB", peaks)] if peaks else []
    parts += [by_contender("First call, ms", first_calls), _layers(results)]
    return parts if results["why_not_fused"] else parts + _engine_facts(results)


def big_table(big: dict[str, Any]) -> str:
    def cells(name: str, row: dict[str, Any]) -> list[str]:
        runs = ("{ms:,.0f} ms in {gib:.2f} GiB".format(**row[key]) for key in ("free", "capped"))
        return [LABELS[name], *runs, decibels(row["psnr_db"])]

    head = [
        size_name(big),
        "With all memory",
        f"Capped at {big['cap_gib']} GiB",
        "PSNR between them",
    ]
    return table(head, (cells(*row) for row in big["contenders"].items()))


def photos_table(photos: list[dict[str, Any]]) -> str:
    def cells(photo: dict[str, Any]) -> list[str]:
        megapixels, seconds = photo["width"] * photo["height"] / 1e6, photo["seconds"]
        gib = f"{photo['gib']:.2f}" if photo["gib"] else ""
        return [
            size_name(photo),
            f"{megapixels:.0f}",
            f"{seconds:.1f}",
            f"{seconds / megapixels:.2f}",
            gib,
        ]

    head = ["A whole photo", "Megapixels", "Seconds", "For each megapixel", "Process's peak, GiB"]
    return table(head, map(cells, photos))


def _layers(results: dict[str, Any]) -> str:
    ms = results["layers_ms"]
    rows = (
        [layer, *(f"{1000 * each[layer]:,.0f}" for each in ms.values())] for layer in ms["torch"]
    )
    return table(
        [f"Layers at {size_name(main_size(results))}, µs", *map(LABELS.__getitem__, ms)], rows
    )


def _engine_facts(results: dict[str, Any]) -> list[str]:
    set_up, parity = results["set_up"], results["parity_db"]
    new = set_up["first_call_at_a_new_size_ms"]
    on_cpu = results["path"] == "cpu"
    worst = min(parity, key=lambda style: parity[style] or float("inf"))
    return [
        table(
            ["First call at a new size, ms", *(size.replace("x", "×") for size in new)],
            ([LABELS[n], *(f"{ms[n]:.0f}" for ms in new.values())] for n in ("torch", "fused")),
        ),
        f"Compiling the engine's kernels, once for each machine, takes "
        f"{set_up['compile_kernels_ms'] / 1000:.1f} s{'' if on_cpu else ' on one core'}.",
        f"Over all {len(parity)} styles, the example photos and {'four' if on_cpu else 'five'} "
        f"sizes, the worst PSNR of fused against fp32 is {decibels(parity[worst])} ({worst}).",
    ]
