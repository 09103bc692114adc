import re

from styleforge import paths
from styleforge.bench.records import recorded
from tools import figures
from tools.figures.summary import Row


def test_the_published_figures_are_the_recorded_ones():
    assert not list(figures.outdated()), "Run `make figures`."


def test_every_record_is_published(root):
    manual = "".join(page.read_text("utf-8") for page in root.glob("docs/*.md"))
    named = set(re.findall(r"<!-- figures: \S+ (\S+) -->", manual))
    assert named == {file.stem for file in paths.BENCHMARKS.glob("*.json")}


def test_the_recorded_workers_repeated_no_set_up():
    run = recorded("h200-zerogpu")
    assert not (
        run["compiled_by_workers"] or run["paths_timed_again"] or run["server_started_cuda"]
    )


def test_only_the_marked_text_is_replaced():
    page = "a\n<!-- figures: clicks cpu-clicks -->\nstale\n<!-- end -->\nb\n" * 2
    filled = figures.fill(page)
    assert "stale" not in filled
    assert filled.count("| Strength |") == filled.count("<!-- end -->\nb\n") == 2
    assert figures.fill(filled) == filled


def test_the_best_rival_is_the_quickest_even_if_it_wins():
    row = Row("Painting", "H100", 2000, 9000, {"slow": 4000, "quick": 1000})
    assert (row.cells()[2:], row.over_best_rival()) == (["2.0 s", "4.5×"], "0.5× (quick)")
