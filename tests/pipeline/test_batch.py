import threading

import pytest

from styleforge import stylize, stylize_files
from styleforge.engine.stylizer import Stylizer
from styleforge.media.reading import read_image
from styleforge.pipeline import batch
from styleforge.pipeline.image import ImagePipeline


@pytest.fixture
def album(photo, tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(20):
        photo(40 + index % 3, 30).rotate(9 * index).save(tmp_path / f"in/{index:02}.png")
    return tmp_path / "in"


def test_each_file_gets_its_own_painting(backend, album, tmp_path):
    options = {"backend": backend.name, "device": backend.device, "strength": 0.9}
    see_through = read_image(album / "03.png")
    see_through.putalpha(99)
    see_through.save(album / "03.png")
    (album / "07.png").write_bytes((album / "07.png").read_bytes()[:200])
    seen = []
    outcomes = stylize_files(album, tmp_path / "out", "kiss", progress=seen.append, **options)
    assert seen == outcomes
    assert outcomes.pop(7)[2:] == ("failed", "Cannot read 07.png: it is cut short or damaged.")
    assert len(outcomes) == 19
    for source, target, status, _ in outcomes:
        assert (status, read_image(target)) == ("painted", stylize(source, "kiss", **options))


def test_a_file_is_written_while_the_next_is_painted(album, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "cores", lambda: 4)
    calls, paint, write = [], Stylizer.__call__, batch.write_atomically
    second_begun, overlapped = threading.Event(), []

    def painting(stylizer, pixels):
        calls.append(pixels)
        if len(calls) == 2:
            second_begun.set()
        return paint(stylizer, pixels)

    def writing(*arguments):
        overlapped.append(second_begun.wait(30))
        write(*arguments)

    monkeypatch.setattr(Stylizer, "__call__", painting)
    monkeypatch.setattr(batch, "write_atomically", writing)
    stylize_files(sorted(album.iterdir())[:2], tmp_path / "out", "kiss")
    assert overlapped == [True, True]


def test_short_of_memory_one_file_is_in_flight_at_a_time(album, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "MAX_BYTES", 1)
    events, read = [], ImagePipeline.read
    monkeypatch.setattr(ImagePipeline, "read", lambda *given: events.append("read") or read(*given))
    stylize_files(album, tmp_path / "out", "kiss", progress=lambda _: events.append("done"))
    assert events == ["read", "done"] * 20


def test_ctrl_c_leaves_whole_files_and_a_second_run_finishes(album, tmp_path, monkeypatch):
    calls, paint = [], Stylizer.__call__

    def interrupted(stylizer, pixels):
        if len(calls) == 5:
            raise KeyboardInterrupt
        calls.append(pixels)
        return paint(stylizer, pixels)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Stylizer, "__call__", interrupted)
        stylize_files(album, tmp_path / "out", "kiss")
    assert [read_image(file).height for file in (tmp_path / "out").iterdir()] == [30] * 5
    statuses = [outcome.status for outcome in stylize_files(album, tmp_path / "out", "kiss")]
    assert statuses == ["skipped"] * 5 + ["painted"] * 15
