"""Prints the tables of docs/hosting.md from the records: `python -m tools.hosting.tables`."""

import json
from typing import Any

from styleforge import paths
from styleforge.bench.report.cells import table


def load_tables(found: dict[str, Any]) -> list[str]:
    history = [*found["course"][::2], found["at_rest"] | {"done": "At rest"}]
    rows = {
        "Server's memory, MiB": "memory_mb",
        "GPU's memory, MiB": "gpu_mb",
        "Temporary files, MiB": "disk_mb",
        "Files and folders": "entries",
    }
    head = ["Requests done", *(str(each["done"]) for each in history)]
    body = ([name, *(str(each[key]) for each in history)] for name, key in rows.items())
    return [table(head, body)]


def worker_tables(found: dict[str, Any]) -> list[str]:
    firsts = [
        [run["engine"], kind, *(_seconds(run[kind][key]) for key in ("call_s", "gpu_s"))]
        for run in found["runs"]
        for kind in ("fresh", "reused")
    ]
    jobs = found["runs"][-1]["jobs"].items()
    return [
        table(["Path", "Worker", "Whole call, s", "GPU held, s"], firsts),
        table(
            ["Largest job", "Asks for, s", "Takes, s"],
            ([name, str(job["asked_s"]), str(job["gpu_s"])] for name, job in jobs),
        ),
    ]


def recorded_tables() -> list[str]:
    workers, load = (
        json.loads((paths.BENCHMARKS / f"h100-{name}.json").read_bytes())
        for name in ("zerogpu", "load")
    )
    return [*worker_tables(workers), *load_tables(load)]


def _seconds(spread: dict[str, float]) -> str:
    return "{median:.2f} ({most:.2f})".format(**spread)


if __name__ == "__main__":
    print(*recorded_tables(), sep="\n\n")
