"""The published figures are the recorded ones."""

import json

import pytest

from styleforge.bench.report import markdown


@pytest.fixture
def recorded(root):
    return lambda name: json.loads((root / f"benchmarks/{name}.json").read_bytes())


@pytest.fixture
def readme(root):
    return " ".join((root / "README.md").read_text("utf-8").split())


@pytest.mark.parametrize("name", ["h200", "h200-operators"])
def test_the_manuals_tables(root, recorded, name):
    assert markdown(recorded(name)) in (root / "docs/performance.md").read_text("utf-8")


def test_the_readmes_range_for_the_operators(readme, recorded):
    ratios = [
        row["forward_us"]["compile"]["median"] / row["forward_us"]["fused"]["median"]
        for row in recorded("h200-operators")["operators"]
        if not row["operator"].startswith("filtered_lrelu")
    ]
    assert f"{min(ratios):.1f}× to {max(ratios):.1f}× as fast as torch.compile" in readme


def test_the_readmes_headline(readme, recorded):
    (rows,) = (size["contenders"] for size in recorded("h200")["sizes"] if size["height"] == 1080)
    fused = rows["fused"]["median_ms"]
    assert f"takes {fused:.2f} ms" in readme
    for name, words in (
        ("torch", "faster than PyTorch fp32"),
        ("compile", "faster than torch.compile"),
        ("compile-reindexed", "behind at 1080p"),
    ):
        assert f"{rows[name]['median_ms'] / fused:.1f}× {words}" in readme
