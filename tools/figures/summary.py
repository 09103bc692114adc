"""The README's three figures, and the summary that opens the performance page."""

import re
from statistics import median
from typing import NamedTuple

from styleforge.bench.charts import main_medians, main_size
from styleforge.bench.records import Record, recorded
from styleforge.bench.report import any_picture, files
from styleforge.bench.report.cells import table
from styleforge.timing.contenders import LABELS, ON_KERNELS


class Row(NamedTuple):
    what: str
    machine: str
    ms: float
    stock_ms: float
    rivals_ms: dict[str, float]
    """The other contenders that do not run our kernels, by label."""

    def cells(self) -> list[str]:
        time = f"{self.ms:.3g} ms" if self.ms < 999 else f"{self.ms / 1000:.1f} s"
        return [self.what, self.machine, time, f"{self.stock_ms / self.ms:.1f}×"]

    def over_best_rival(self) -> str:
        best = min(self.rivals_ms, key=self.rivals_ms.__getitem__, default=None)
        return f"{self.rivals_ms[best] / self.ms:.1f}× ({best})" if best else "None was timed"


def headline() -> str:
    rows = [
        _file_to_file("From JPEG file to JPEG file", ".jpg"),
        _network("The network alone", "h200"),
        _network("The network alone", "cpu"),
    ]
    head = ["A 1080p photo", "On", "Takes", "Speed-up over stock PyTorch"]
    return table(head, (row.cells() for row in rows))


def summary() -> str:
    rows = [
        _file_to_file("[JPEG to JPEG](#from-file-to-file)", ".jpg"),
        _file_to_file("JPEG to PNG", ".png"),
        _folder("Each JPEG of a folder"),
        _network("[`classic`, the network alone](#the-engine)", "h200"),
        _network("The same on `mma`, a path for other cards", "h200", "fused-mma"),
        _network("[`steady`, the network alone](#the-steady-network)", "h200-steady"),
        _new_style("[A new style, and its painting](#a-style-from-a-picture)"),
        _network("[`classic` on a CPU](performance-cpu.md)", "cpu"),
        _network("`steady` on a CPU", "cpu-steady"),
    ]
    head = ["At 1920×1080", "On", "Takes", "Over stock PyTorch fp32", "Over the best rival"]
    return table(head, ([*row.cells(), row.over_best_rival()] for row in rows))


def machine(record: Record) -> str:
    """Names the record's device briefly, as in "H100" or "2 CPU cores"."""
    if threads := re.search(r"CPU, (\d+) threads", record["device"]):
        return f"{threads[1]} CPU cores"
    return record["device"].removeprefix("NVIDIA ").split()[0]


def _network(what: str, name: str, ours: str = "fused") -> Row:
    record = recorded(name)
    ms = main_medians(record)
    rivals = {LABELS[name]: ms[name] for name in ms if name not in (*ON_KERNELS, "torch")}
    return Row(what, machine(record), ms[ours], ms["torch"], rivals)


def _file_to_file(what: str, suffix: str) -> Row:
    record = recorded("h200-files")
    ms = {n: row["median_ms"] for n, row in main_size(record["files"])["formats"][suffix].items()}
    return Row(what, machine(record), ms["fused"], ms["plain"], {files.WAYS["torch"]: ms["torch"]})


def _folder(what: str) -> Row:
    record = recorded("h200-files")
    ms = {name: 1000 / median(each) for name, each in record["jobs"]["folder"]["rates"].items()}
    return Row(what, machine(record), ms["fused"], ms["loop"], {files.WAYS["torch"]: ms["torch"]})


def _new_style(what: str) -> Row:
    record = recorded("h200-any-picture")
    ms = {name: row["median_ms"] for name, row in record["any_picture"]["painting"].items()}
    rivals = {any_picture.WAYS[name]: ms[name] for name in ms if name.startswith("adain")}
    return Row(what, machine(record), ms["fused"], ms["torch"], rivals)
