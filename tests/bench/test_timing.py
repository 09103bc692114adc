import torch

from styleforge.bench import timing


def scripted(monkeypatch, times):
    """Painters that log their turns, under a stopwatch that reads out `times`."""
    turns, readings = [], iter(times)
    monkeypatch.setattr(timing, "_time_call", lambda paint, x: (paint(x), next(readings)))
    return turns, {name: lambda x, name=name: turns.append(name) or x for name in "ab"}


def test_contenders_take_turns_and_the_warm_up_is_left_out(monkeypatch):
    monkeypatch.setattr(timing, "MAX_RUNS", 3)
    turns, painters = scripted(monkeypatch, [900, 800, 70, 70, 70, 70, 1, 10, 3, 10, 2, 10])
    _, timings = timing.race(painters, torch.zeros(1), seconds=1000)
    assert "".join(turns) == "ab" * 6
    assert timings == {"a": (2, 1.2, 2.8, 3, 900), "b": (10, 10, 10, 3, 800)}


def test_with_no_time_to_spend_the_first_call_is_the_run(monkeypatch):
    turns, painters = scripted(monkeypatch, [5, 7])
    _, timings = timing.race(painters, torch.zeros(1), seconds=0)
    assert turns == ["a", "b"]
    assert timings["b"] == (7, 7, 7, 1, 7)
