"""Reads the results that are recorded in benchmarks/."""

import functools
import json
from typing import Any

from styleforge import paths

Record = dict[str, Any]


@functools.cache
def recorded(name: str) -> Record:
    return json.loads((paths.BENCHMARKS / f"{name}.json").read_bytes())
