"""What happens at the system's real limits. A test that sets one has a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

from styleforge import StyleForgeError, files, stylize_files
from tests.cards import card
from tests.clips import write_clip

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These are Linux's limits.")

WRITE_ERRORS = """
import os, resource, styleforge
from pathlib import Path
os.chdir(os.environ["FOLDER"])
for target in ("a.mp4", "a.mov", "a.mkv", "a.webm", "a.jpg", "a.png", "a.webp", "a.tif"):
    source = "in.png" if target[2:] in ("jpg", "png", "webp", "tif") else "in.mp4"
    def paint(out):
        return styleforge.stylize_files(source, out, "kiss", strength=0, backend="torch")[0]
    whole = paint(Path("whole", target)).target.stat().st_size
    for most in (0, 100, whole // 2, whole - 20):
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, resource.RLIM_INFINITY))
        outcome = paint(Path("out", target))
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        print(target, outcome.status, outcome.error.split(": ")[1], os.listdir("out"))
"""

ADDRESS_SPACE = """
import os, re, resource, sys, styleforge
from pathlib import Path
from styleforge.cli import main
from styleforge.runtime import memory
os.chdir(os.environ["FOLDER"])
styleforge.stylize_files("in/c.png", "warm", "kiss", backend="torch", device="cpu")
held = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
resource.setrlimit(resource.RLIMIT_AS, (held + 2**29, resource.RLIM_INFINITY))
if os.environ["UNFORESEEN"]:
    memory.NEGLIGIBLE_BYTES = float("inf")
sys.argv[1:] = "apply in -s kiss -o out --json --backend torch --device cpu".split()
try:
    main()
except SystemExit as stopped:
    assert stopped.code == 1
"""

FORK = """
import os, signal, numpy as np, styleforge, torch
torch.set_num_threads(2)
def paint():
    return np.array(styleforge.stylize(np.full((200, 200), 99, "u1"), "kiss", device="cpu"), int)
first = paint()
if os.fork() == 0:
    signal.alarm(120)
    os._exit(int(abs(paint() - first).max() > 1))
print(os.wait()[1], torch.get_num_threads())
"""


@pytest.fixture
def noise():
    """These frames do not compress, so that a clip outgrows FFmpeg's buffer while it is written."""
    return np.random.default_rng(0).integers(0, 256, (40, 96, 96, 3), np.uint8)


@pytest.mark.slow
def test_a_write_error_gives_its_cause_and_no_file(python, photo, noise, tmp_path):
    write_clip(tmp_path / "in.mp4", noise, sounds=["aac"])
    photo(200, 150).save(tmp_path / "in.png")
    (tmp_path / "out").mkdir()
    lines = python(WRITE_ERRORS, FOLDER=str(tmp_path)).splitlines()
    assert len(lines) == 32
    assert [line for line in lines if not line.endswith(" failed file too large. []")] == []


@pytest.mark.parametrize("target", ["a.mp4", "a.webm", "a.jpg"])
def test_a_full_disk(photo_file, noise, tmp_path, monkeypatch, target):
    """Every write to /dev/full fails as one to a full disk does."""
    source = photo_file if target == "a.jpg" else write_clip(tmp_path / "in.mp4", noise)
    monkeypatch.setattr(files.secrets, "token_hex", lambda size: "0")
    (out := tmp_path / "out").mkdir()
    with pytest.raises(StyleForgeError), files.atomic_path(out / target) as part:
        pass
    part.symlink_to("/dev/full")
    (out / target).write_text("old")
    (outcome,) = stylize_files(source, out / target, "kiss", strength=0, overwrite=True)
    assert outcome.error == f"Cannot write {out / target}: no space left on device."
    assert {file.name: file.read_text() for file in out.iterdir()} == {target: "old"}


@pytest.mark.slow
@pytest.mark.parametrize("unforeseen", ["", "1"])
def test_what_does_not_fit_the_address_space_fails_alone(python, tmp_path, unforeseen):
    (tmp_path / "in").mkdir()
    Image.new("1", (12_000, 12_000)).save(tmp_path / "in/a.png")
    Image.new("1", (200_000, 1)).save(tmp_path / "in/b.png")
    card().save(tmp_path / "in/c.png")
    report = json.loads(python(ADDRESS_SPACE, FOLDER=str(tmp_path), UNFORESEEN=unforeseen))
    big, thin, small = report["files"]
    assert "a.png: there is not enough memory" in big["error"]
    assert "b.png: there is not enough memory" in thin["error"]
    assert ("200000×1" in thin["error"], small["status"]) == (not unforeseen, "painted")


@pytest.mark.slow
def test_a_forked_child_paints(python):
    assert python(FORK) == "0 2"


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_clip_leaves_no_part_for_long(photo_file, noise, tmp_path, stop):
    source, out = write_clip(tmp_path / "in.mp4", [*noise] * 4), tmp_path / "out"
    command = [sys.executable, "-m", "styleforge", "apply", source, "-s", "kiss", "-o", out]
    with subprocess.Popen([*command, "--device", "cpu", "--backend", "torch"]) as process:
        while not (parts := list(out.glob(".*.part"))):
            assert process.poll() is None
            time.sleep(0.02)
        stylize_files(photo_file, out, "kiss", strength=0)
        assert parts[0].exists()
        process.send_signal(stop)
    assert process.returncode == (128 + stop if stop == signal.SIGTERM else -stop)
    assert parts[0].exists() == (stop == signal.SIGKILL)
    stylize_files(photo_file, out, "kiss", strength=0)
    assert list(out.iterdir()) == [out / "photo.png"]


def test_another_machines_part_is_removed_once_it_is_old(photo_file, tmp_path):
    old, new = (tmp_path / f".styleforge-{digit * 16}.part" for digit in "01")
    for part in (old, new):
        part.touch()
    os.utime(old, (0, time.time() - 2 * files.STALE_SECONDS))
    stylize_files(photo_file, tmp_path / "a.jpg", "kiss", strength=0)
    assert (old.exists(), new.exists()) == (False, True)
