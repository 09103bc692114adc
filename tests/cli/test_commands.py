import json

import pytest

from styleforge import list_styles
from styleforge.engine import registry
from styleforge.runtime import cache


def test_styles_lists_every_name(cli):
    names = [line.split()[0] for line in cli("styles").out.splitlines()[1:]]
    assert names == [style.name for style in list_styles()]


def test_styles_as_json(cli, home, photo_file):
    cli("styles", "import", photo_file, "--name", "mon chat é")
    first, *_, own = listed = json.loads(cli("styles", "--json").out)
    assert [each["name"] for each in listed] == [style.name for style in list_styles()]
    assert first["bundled"] and first["artist"] == list_styles()[0].artist
    assert own == {
        "name": "mon chat é",
        "title": "mon chat é",
        "artist": "",
        "networks": ["classic", "steady"],
        "boldness": 0.6,
        "bundled": False,
    }


@pytest.mark.parametrize(
    ("styles", "warning"),
    [
        (
            "-s scream -s kiss",
            "Leaving out scream: only the last -s counts. -s scream,kiss blends.",
        ),
        ("--style=snow -sscream --style kiss", "Leaving out snow and scream:"),
        ("-s kiss -s kiss", "Painted"),
    ],
)
def test_a_repeated_style_warns_of_what_it_drops(cli, photo_file, tmp_path, styles, warning):
    done = cli("apply", photo_file, *styles.split(), "-o", tmp_path / "a.png", "--json")
    assert (done.status, json.loads(done.out)["style"]) == (0, "kiss")
    assert done.err.startswith(warning)


def test_kernels_says_why_not(cli, no_compiler):
    assert "torch. The fused CPU kernels need a C++" in cli("kernels", "--device", "cpu").out


def test_kernels_says_what_is_ready(cli, fused):
    lines = [line.split() for line in cli("kernels", "--device", fused.device).out.splitlines()]
    assert lines[0] == ["Backend", "fused"]
    assert lines[-1][0] == "Compiled"


@pytest.mark.nvrtc
def test_kernels_build_fills_the_cache(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("STYLEFORGE_CACHE", str(tmp_path))
    two = registry.painting_launches(80)[:2]
    monkeypatch.setattr("styleforge.pipeline.launches.all_launches", lambda arch: two)
    assert cli("kernels", "build", "--arch", "sm_80", "--arch", "120").status == 0
    assert all(cache.lookup(kernel, arch) for kernel, _ in two for arch in (80, 120))


def test_bench_without_the_kernels_times_stock_and_says_why(cli, tmp_path, no_compiler):
    options = "--size", "24x16", "--device", "cpu", "--no-compile"
    done = cli("bench", *options, "--json", tmp_path / "b.json")
    (size,) = json.loads((tmp_path / "b.json").read_text())["sizes"]
    assert (size["width"], size["height"], list(size["contenders"])) == (24, 16, ["torch"])
    assert f"{size['contenders']['torch']['median_ms']:.2f}" in done.out
    assert "need a C++ compiler" in done.out


def test_bench_can_print_its_record(cli, no_compiler):
    done = cli("bench", "--size", "24x16", "--device", "cpu", "--no-compile", "--json", "-")
    assert json.loads(done.out)["sizes"][0]["width"] == 24


@pytest.mark.parametrize(
    "arguments", [("bench", "--size", "big"), ("kernels", "build", "--arch", "../x")]
)
def test_a_malformed_value_shows_a_good_one(cli, arguments):
    done = cli(*arguments)
    assert done.status == 1
    assert "looks like" in done.err


WINDOWS = """
import sys, types, gradio, psutil
sys.modules["resource"] = sys.modules["fcntl"] = None
from styleforge.cli import main
from styleforge.runtime import cpu_build
cpu_build.sys = types.SimpleNamespace(platform="win32")
gradio.Blocks.block_thread = lambda page: page.close()
sys.stderr, sys.argv[1:] = sys.stdout, ["serve", "--device", "cpu"]
main()
"""


@pytest.mark.slow
def test_on_windows_the_app_starts_and_says_what_it_lacks(python, tmp_path):
    printed = python(WINDOWS, GRADIO_TEMP_DIR=str(tmp_path))
    assert "do not build on Windows itself; use WSL. Running stock PyTorch." in printed
    assert "http://127.0.0.1:" in printed
