"""The tables of the five operators."""

from typing import Any

from styleforge.bench.report.cells import decibels, table

HEADS = {"copy": "Copy", "eager": "Eager", "compile": "torch.compile", "fused": "Fused"}


def operator_tables(results: dict[str, Any]) -> list[str]:
    rows, on_cpu = results["operators"], results.get("path") == "cpu"

    def of(title: str, key: str) -> str:
        cells = [_operator_cells(row[key]) for row in rows]
        lines = (
            [f"{row['operator']} {tuple(row['shape'])}", *(f"{a[h]} / {b[h]}" for h in a)]
            for row, a, b in zip(rows[::2], cells[::2], cells[1::2], strict=True)
        )
        return table([title, *cells[0]], lines)

    worst = min(rows, key=lambda row: row["psnr_db"] or float("inf"))
    return [
        f"The operators in {'float32' if on_cpu else 'float16'}. Each cell is contiguous / "
        "channels-last, and the speed-up is over the quickest stock column.",
        of("Forward, median µs", "forward_us"),
        *([] if on_cpu else [of("Forward and backward, median µs", "both_us")]),
        f"The operators' worst PSNR against fp32 is {decibels(worst['psnr_db'])} "
        f"({worst['operator']}).",
    ]


def _operator_cells(spreads: dict[str, dict[str, float]]) -> dict[str, str]:
    us = {head: spreads[name]["median"] for name, head in HEADS.items() if name in spreads}
    cells = {head: f"{each:,.{1 if each < 100 else 0}f}" for head, each in us.items()}
    stock = min(each for head, each in us.items() if head not in ("Copy", "Fused"))
    cells["Speed-up"] = f"{stock / us['Fused']:.1f}"
    return cells | ({"Fused ÷ copy": f"{us['Fused'] / us['Copy']:.2f}"} if "Copy" in us else {})
