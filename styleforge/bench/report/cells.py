"""The formatting that all the tables share."""

from collections.abc import Iterable, Sequence


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["-", *["-:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def decibels(psnr: float | None) -> str:
    return "identical" if psnr is None else f"{psnr:.1f} dB"


def spread(timing: dict[str, float]) -> str:
    digits = 2 if timing["median_ms"] < 150 else 0
    return "{median_ms:,.{0}f} ({p10_ms:,.{0}f}–{p90_ms:,.{0}f})".format(digits, **timing)
