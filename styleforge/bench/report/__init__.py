"""A benchmark's results as Markdown, for the terminal and for the manual."""

from typing import Any

from styleforge.bench.report.any_picture import any_picture_tables
from styleforge.bench.report.engine import big_table, engine_tables, photos_table
from styleforge.bench.report.files import file_tables
from styleforge.bench.report.jobs import job_tables, video_tables
from styleforge.bench.report.operators import operator_tables
from styleforge.bench.report.swap import swap_tables


def markdown(results: dict[str, Any]) -> str:
    facts = results["device"], results.get("vectors"), f"torch {results['torch']}", results["date"]
    parts = [f"{', '.join(filter(None, facts))}."]
    parts += engine_tables(results) if results["sizes"] else []
    parts += [big_table(results["big"])] if "big" in results else []
    parts += [photos_table(results["photos"])] if "photos" in results else []
    parts += operator_tables(results) if "operators" in results else []
    parts += swap_tables(results["swap"]) if "swap" in results else []
    parts += file_tables(results["files"]) if "files" in results else []
    parts += any_picture_tables(results["any_picture"]) if "any_picture" in results else []
    parts += job_tables(results["jobs"]) if "jobs" in results else []
    parts += video_tables(results["video"]) if "video" in results else []
    parts += [results["why_not_fused"]] if results["why_not_fused"] else []
    return "\n\n".join(parts)
