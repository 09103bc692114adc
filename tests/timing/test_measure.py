import torch

from styleforge.timing import measure


def scripted(monkeypatch, times):
    """Returns a log and painters that append their names to it. Their calls take `times`."""
    turns, readings = [], iter(times)
    monkeypatch.setattr(measure, "_time_call", lambda paint, x: (paint(x), next(readings)))
    return turns, {name: lambda x, name=name: turns.append(name) or x for name in "ab"}


def test_contenders_take_turns_and_the_warm_up_is_left_out(monkeypatch):
    monkeypatch.setattr(measure, "MAX_ROUNDS", 2)
    monkeypatch.setattr(measure, "RUNS_PER_ROUND", 2)
    turns, painters = scripted(monkeypatch, [900, 70, 70, 800, 70, 70, 1, 2, 9, 9, 4, 3, 9, 9])
    _, timings = measure.time_painters(painters, torch.zeros(1, device="meta"), seconds=1000)
    assert "".join(turns) == "aaabbb" + "aabb" * 2
    assert timings == {"a": (2.5, 1.3, 3.7, 4, 900), "b": (9, 9, 9, 4, 800)}


def test_on_a_cpu_a_round_is_one_run(monkeypatch):
    monkeypatch.setattr(measure, "MAX_ROUNDS", 2)
    turns, painters = scripted(monkeypatch, [900, 800, 1, 9, 3, 9])
    _, timings = measure.time_painters(painters, torch.zeros(1), seconds=1000)
    assert "".join(turns) == "ababab"
    assert timings["a"] == (2, 1.2, 2.8, 2, 900)


def test_with_no_time_to_spend_the_first_call_is_the_run(monkeypatch):
    turns, painters = scripted(monkeypatch, [5, 7])
    _, timings = measure.time_painters(painters, torch.zeros(1), seconds=0)
    assert turns == ["a", "b"]
    assert timings["b"] == (7, 7, 7, 1, 7)
