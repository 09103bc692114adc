"""The formatting that all the tables share."""

from collections.abc import Iterable, Sequence


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["-", *["-:"] * (len(head) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def decibels(psnr: float | None) -> str:
    return "identical" if psnr is None else f"{psnr:.1f} dB"
