"""The tables of whole jobs: learning, folders and video."""

import statistics
from typing import Any

from styleforge.bench.report.cells import table
from styleforge.timing.contenders import LABELS


def job_tables(jobs: dict[str, Any]) -> list[str]:
    tables = {"learning": _learning, "folder": _folder}
    return [tables[job](results) for job, results in jobs.items()]


def _learning(learning: dict[str, Any]) -> str:
    times = [
        [f"`{backend}` backend, {state}", f"{seconds:.1f}"]
        for key, state in (("first_s", "first in the process"), ("warm_s", "warm"))
        for backend, seconds in learning[key].items()
    ]
    title = "`learn`: {steps} steps of {batch}×{crop}×{crop}, on {loss_network}".format(**learning)
    return table([title, "Seconds"], times)


def _folder(folder: dict[str, Any]) -> str:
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
    return table([title, "Pictures a second (least–most)", "Speed-up"], rows)


def video_tables(video: dict[str, Any]) -> list[str]:
    def steadiness(name: str, row: dict[str, Any]) -> list[str]:
        flicker = [f"{row[key]:.1f}" for key in ("still_levels", "pan_levels")]
        if "shift_db" not in row:
            return ["Not painted", "", *flicker]
        worst = min(row["shift_db_by_style"].values())
        return [f"`{name}`", f"{row['shift_db']:.1f} ({worst:.1f})", *flicker]

    size = "{width}×{height}".format(**video)
    return [
        table(
            [
                f"Mean of {video['styles']} styles",
                "Shift consistency, dB (worst style)",
                "Flicker in a noisy still scene",
                "Flicker in a slow pan",
            ],
            (steadiness(*row) for row in video["steadiness"].items()),
        ),
        table(
            [f"A frame of {size}, norms remembering", "Median ms", "Frames a second"],
            ([LABELS[n], f"{ms:.2f}", f"{1000 / ms:.1f}"] for n, ms in video["frame_ms"].items()),
        ),
        table(
            [
                f"A whole clip of {size}, {video['cores']} cores",
                "Frames a second",
                "The encoder alone",
                "Peak MB, host",
                "Peak MB, GPU",
            ],
            (
                [
                    f"{clip['frames']} frames",
                    f"{clip['frames_a_second']:.1f}",
                    f"{clip['encoder_frames_a_second']:.1f}",
                    *(f"{clip[key]:,}" if clip[key] else "" for key in ("host_mb", "gpu_mb")),
                ]
                for clip in video["clips"]
            ),
        ),
    ]
