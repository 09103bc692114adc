"""The command line among other programs: pipes, completion and Ctrl-C."""

import io
import json
import os
import subprocess
import sys
import tempfile

import pytest
from PIL import Image

from styleforge import import_style, sheet, stylize
from styleforge.cli import main
from styleforge.media.reading import read_image
from styleforge.styles.store import find_style
from tests.clips import read_clip, write_clip


@pytest.fixture
def pipe(monkeypatch, capsysbinary, tmp_path):
    """pipe(command, stdin) returns the exit status, standard output and standard error."""
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.chdir(tmp_path)

    def run(command, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["styleforge", *command.split()])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsysbinary.readouterr()
        assert not list(temporary.glob("styleforge-*")) and not (tmp_path / "-").exists()
        return stopped.value.code, out, err.decode()

    return run


def test_apply_from_a_pipe_to_a_pipe(pipe, photo_file):
    status, out, err = pipe("apply - -s kiss -o -", photo_file.read_bytes())
    assert (status, read_image(io.BytesIO(out))) == (0, stylize(photo_file, "kiss"))
    assert "Painted 1 of 1 to standard output" in err


@pytest.mark.parametrize(
    ("given", "flag", "written"),
    [("JPEG", "", "JPEG"), ("BMP", "", "PNG"), ("JPEG", "--format webp", "WEBP")],
)
def test_a_piped_result_has_the_photos_format_or_the_flags(pipe, photo, given, flag, written):
    photo(20, 10).save(file := io.BytesIO(), given)
    _, out, _ = pipe(f"apply - -s kiss -o - {flag}", file.getvalue())
    assert Image.open(io.BytesIO(out)).format == written


def test_standard_input_beside_files(pipe, photo_file, tmp_path):
    _, out, _ = pipe("apply - photo.png - -s kiss -o out --json", photo_file.read_bytes())
    pairs = [(each["source"], each["target"]) for each in json.loads(out)["files"]]
    assert pairs == [("-", "out/stdin.png"), ("photo.png", "out/photo.png")]
    assert read_image(tmp_path / "out/stdin.png") == read_image(tmp_path / "out/photo.png")


def test_a_video_through_pipes(pipe, photo, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [photo(48, 32)] * 3)
    (tmp_path / "b.mp4").write_bytes(pipe("apply - -s kiss -o -", clip.read_bytes())[1])
    assert pipe("apply a.mp4 -s kiss -o c.mp4")[0] == 0
    assert len(read_clip(tmp_path / "b.mp4").pictures) == 3
    assert (tmp_path / "b.mp4").read_bytes() == (tmp_path / "c.mp4").read_bytes()


@pytest.mark.parametrize(("stdin", "why"), [(b"", "it is empty"), (b"Dear diary", "not a picture")])
def test_a_failure_writes_nothing(pipe, stdin, why):
    status, out, err = pipe("apply - -s kiss -o -", stdin)
    assert (status, out) == (1, b"")
    assert err.startswith("Cannot read stdin: ") and why in err


def test_a_sheet_through_pipes(pipe, photo_file):
    _, out, _ = pipe("sheet - -s kiss -s scream -o -", photo_file.read_bytes())
    assert read_image(io.BytesIO(out)) == sheet(photo_file, ["kiss", "scream"])


@pytest.mark.usefixtures("home", "short_schedules")
@pytest.mark.parametrize("making", ["styles export kiss -o -", "learn - --name kiss -o -"])
def test_a_style_through_pipes(pipe, photo_file, making):
    _, file, _ = pipe(making, photo_file.read_bytes())
    assert pipe("styles import - --name mine", file)[0] == 0
    assert "classic" in find_style("mine").networks


def test_a_piped_picture_needs_a_name_and_a_file_called_dash_a_folder(pipe, photo_file, home):
    status, _, err = pipe("styles import -", photo_file.read_bytes())
    assert (status, home.exists()) == (1, False)
    assert "--name" in err
    assert "Cannot read -: no such file" in pipe("apply ./- -s kiss -o a.png")[2]


@pytest.mark.parametrize("out", ["-o ./-", "-o ./-/", "-o./-", "--out=./-"])
def test_a_folder_called_dash_is_no_stream(cli, photo_file, tmp_path, monkeypatch, out):
    monkeypatch.chdir(tmp_path)
    assert cli("apply", photo_file, "-s", "kiss", *out.split()).status == 0
    assert read_image(tmp_path / "-" / photo_file.name) == stylize(photo_file, "kiss")


def command(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, *arguments], check=False, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["apply", "sheet"])
def test_a_redirected_original_is_not_overwritten(photo_file, name):
    arguments = name, "-", "-s", "kiss", "-o", photo_file, "--overwrite"
    with photo_file.open("rb") as stdin:
        done = command("-m", "styleforge", *arguments, stdin=stdin)
    assert done.returncode == 1
    assert "is an original" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["stdin", "stdout"])
def test_a_terminal_is_refused(stream):
    ours, terminal = os.openpty()
    streams = {"stdin": subprocess.DEVNULL, stream: terminal}
    done = command("-m", "styleforge", "apply", "-", "-s", "kiss", "-o", "-", **streams)
    os.close(ours)
    os.close(terminal)
    assert done.returncode == 1
    assert {"stdin": "Nothing is piped", "stdout": "is a terminal"}[stream] in done.stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("apply a.jpg -s kiss -s st", ["starry-night", "stained-glass", "stripes"]),
        ("styles remove ", ["stripes"]),
        ("sheet --network s", ["steady"]),
        ("apply --bol", ["--boldness"]),
    ],
)
def test_completion_needs_no_torch(home, typed, offered):
    for name in ("stripes", "st $(needs quotes)"):
        import_style("kiss", name=name)
    (home / "styles/damaged.safetensors").touch()
    words = {"COMP_WORDS": f"styleforge {typed}", "COMP_CWORD": str(typed.count(" ") + 1)}
    environment = os.environ | words | {"_STYLEFORGE_COMPLETE": "complete_bash"}
    code = """
import atexit, sys
atexit.register(lambda: print("torch" in sys.modules, file=sys.stderr))
from styleforge.__main__ import main
main()
"""
    done = command("-c", code, env=environment)
    assert (done.stdout.split(), done.stderr) == (offered, "False\n")


CTRL_C_DURING_AN_IMPORT = """
import signal, sys
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                {then}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
from styleforge.__main__ import main
main()
"""


@pytest.mark.parametrize(
    ("module", "then"), [("typer", "raise"), ("torch", "raise ImportError"), ("torch._C", "pass")]
)
def test_an_early_ctrl_c_stops_quietly_whatever_the_import_would_make_of_it(module, then):
    done = command("-c", CTRL_C_DURING_AN_IMPORT.format(module=module, then=then), "styles")
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")
