import pytest

from styleforge.bench import files
from styleforge.bench.report.files import file_tables


@pytest.mark.cxx
def test_every_way_makes_the_same_picture_and_is_reported(device, monkeypatch):
    monkeypatch.setattr(files, "RUNS", 1)
    size = files.time_size((64, 48), device, 1)
    assert all((way["psnr_db"] or 99) > 45 for way in size["formats"][".png"].values())
    results = {
        "cores": 2,
        "sizes": [size],
        "controls": files.time_controls((64, 48), device, 1),
        "png": files.time_png((64, 48), device, 1),
    }
    text = "\n".join(file_tables(results))
    for part in ("64×48, JPEG to PNG", "Our codecs, PyTorch fp32", "not nvJPEG", "and a mask"):
        assert part in text
