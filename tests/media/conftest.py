import pytest

from styleforge import stylize_video
from tests.clips import read_clip


@pytest.fixture
def through(tmp_path):
    """Passes a clip through the pipeline unpainted, and reads the result back."""

    def convert(source, name="out.mp4", **options):
        report = stylize_video(source, tmp_path / name, "kiss", strength=0, device="cpu", **options)
        clip = read_clip(tmp_path / name)
        clip.warnings = report.warnings
        return clip

    return convert
