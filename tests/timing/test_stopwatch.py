import torch

from styleforge.timing.stopwatch import Stopwatch


def test_a_stage_on_apples_gpu_waits_for_the_whole_device(monkeypatch):
    waits, watch = [], Stopwatch()
    monkeypatch.setattr(torch.accelerator, "synchronize", waits.append)
    watch.lap("network", torch.device("mps"))
    assert (waits, list(watch.stages_ms)) == ([torch.device("mps")], ["network"])
