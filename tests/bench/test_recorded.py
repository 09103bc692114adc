"""The published figures are the recorded ones."""

import json

import pytest

from styleforge.bench.report import markdown


@pytest.fixture
def recorded(root):
    return json.loads((root / "benchmarks/h200.json").read_bytes())


def test_the_manuals_tables(root, recorded):
    assert markdown(recorded) in (root / "docs/performance.md").read_text("utf-8")


def test_the_readmes_headline(root, recorded):
    (rows,) = (size["contenders"] for size in recorded["sizes"] if size["height"] == 1080)
    fused = rows["fused"]["median_ms"]
    readme = " ".join((root / "README.md").read_text("utf-8").split())
    assert f"takes {fused:.2f} ms" in readme
    for name, words in (
        ("torch", "faster than PyTorch fp32"),
        ("compile", "faster than torch.compile"),
        ("compile-reindexed", "behind at 1080p"),
    ):
        assert f"{rows[name]['median_ms'] / fused:.1f}× {words}" in readme
