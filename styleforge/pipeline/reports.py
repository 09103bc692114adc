"""What a batch or a clip reports to whoever asked for it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

Status = Literal["painted", "skipped", "failed"]
W = TypeVar("W", bound="_Warned")


class _Warned:
    """Adds warnings as an attribute and not as a field, since programs unpack these tuples."""

    warnings: tuple[str, ...] = ()
    """A sentence for each thing that was left out, or that may surprise."""

    def with_warnings(self: W, warnings: Iterable[str]) -> W:
        self.warnings = tuple(dict.fromkeys(warnings))
        return self


class _OutcomeFields(NamedTuple):
    source: Path
    target: Path
    status: Status
    error: str | None = None


class Outcome(_OutcomeFields, _Warned):
    """What became of one file."""


class Outcomes(list[Outcome], _Warned):
    """A batch's outcomes. Its warnings name what was passed over, and then repeat each file's."""

    @classmethod
    def of(cls, outcomes: list[Outcome], passed_over: Iterable[str]) -> "Outcomes":
        own = (warning for outcome in outcomes for warning in outcome.warnings)
        return cls(outcomes).with_warnings([*passed_over, *own])


class _ProgressFields(NamedTuple):
    frames: int
    seconds: float
    """How much of the clip has been painted."""
    total_seconds: float | None
    """None until the end, if the file does not state its length."""
    network: str
    backend: str


class Progress(_ProgressFields, _Warned):
    """How far a clip has come. The last report has every warning."""
