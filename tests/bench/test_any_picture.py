import pytest
import torch

from styleforge.bench import any_picture
from styleforge.bench.adain import AdaIN
from styleforge.bench.report.any_picture import any_picture_tables


def test_adain_has_the_papers_size_and_paints_at_the_photos(batch):
    model = AdaIN(torch.float32, torch.contiguous_format)
    counts = [sum(p.numel() for p in part.parameters()) for part in (model.encoder, model.decoder)]
    assert counts == [3_505_728, 3_505_219]
    assert model(batch(32, 24), torch.rand(1, 3, 32, 32)).shape == (1, 24, 32, 3)


@pytest.mark.slow
@pytest.mark.usefixtures("short_schedules")
@pytest.mark.parametrize("name", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def test_every_way_is_timed_and_reported(name, monkeypatch):
    monkeypatch.setattr(any_picture, "ROUNDS", {"cpu": 1})
    results = any_picture.time_any_picture(torch.device(name), (32, 32), (60, 40))
    assert {"adain", "torch"} <= results["painting"].keys()
    styles, paintings = any_picture_tables(results)
    assert "12 megapixels" in styles
    assert len(paintings.splitlines()) == 2 + len(results["painting"])
