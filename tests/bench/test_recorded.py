"""The published figures are the recorded ones."""

import json
from statistics import median

import pytest

from styleforge.bench.charts import summary
from styleforge.bench.report import markdown
from tools.hosting.tables import recorded_tables


@pytest.fixture
def recorded(root):
    return lambda name: json.loads((root / f"benchmarks/{name}.json").read_bytes())


@pytest.fixture
def readme(root):
    return " ".join((root / "README.md").read_text("utf-8").split())


@pytest.mark.parametrize(
    "name",
    [
        "h100",
        "h100-steady",
        "cpu-any-picture",
        *(f"h200-{each}" for each in ("operators", "files", "video", "swap", "any-picture")),
    ],
)
def test_the_manuals_tables(root, recorded, name):
    assert markdown(recorded(name)) in (root / "docs/performance.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["cpu", "cpu-steady", "cpu-files"])
def test_the_cpus_tables(root, recorded, name):
    assert markdown(recorded(name)) in (root / "docs/performance-cpu.md").read_text("utf-8")


def test_the_clicks(root, recorded):
    page = (root / "docs/performance-cpu.md").read_text("utf-8")
    for name, row in recorded("cpu-clicks")["clicks"].items():
        beyond = "{median} ({most})".format(**row["beyond_ms"])
        assert f"| {name.capitalize()} | {row['network_ms']} | {beyond} |" in page


@pytest.fixture
def hosting(root):
    return " ".join((root / "docs/hosting.md").read_text("utf-8").split())


def test_the_hosting_tables(hosting):
    for table in recorded_tables():
        assert " ".join(table.split()) in hosting


def test_what_is_said_of_the_workers(hosting, recorded):
    *_, portable = runs = recorded("h100-zerogpu")["runs"]
    assert f"first picture takes {portable['fresh']['call_s']['median']:.2f} s" in hosting
    assert f"compiled {portable['kernels_at_start_up']} kernels at start-up" in hosting
    assert not any(run["compiled_by_workers"] or run["server_started_cuda"] for run in runs)


@pytest.mark.parametrize(("name", "warm"), [("h100-load", 100), ("cpu-load", 400)])
def test_what_is_said_of_the_load(hosting, recorded, name, warm):
    load = recorded(name)
    assert f"all {load['requests'] - len(load['wrong'])} answers were right" in hosting
    memory = [each["memory_mb"] for each in load["course"] if each["done"] >= warm]
    assert f"between {min(memory)} and {max(memory)} MiB" in hosting


def test_the_readmes_cpu(readme, recorded):
    results = recorded("cpu")
    ms = {name: row["median_ms"] for name, row in results["sizes"][1]["contenders"].items()}
    fused = ms.pop("fused")
    assert f"takes {fused / 1000:.1f} s: {ms['torch'] / fused:.1f}× faster than PyTorch," in readme
    assert f"{min(ms.values()) / fused:.1f}× faster than OpenVINO" in readme
    (photo,) = (each for each in results["photos"] if each["width"] * each["height"] == 12e6)
    assert f"full size in {photo['gib']:.2f} GiB" in readme


def test_the_readmes_range_for_the_operators(readme, recorded):
    ratios = [
        row["forward_us"]["compile"]["median"] / row["forward_us"]["fused"]["median"]
        for row in recorded("h200-operators")["operators"]
        if not row["operator"].startswith("filtered_lrelu")
    ]
    assert f"{min(ratios):.1f}× to {max(ratios):.1f}× as fast as torch.compile" in readme


def test_the_readmes_layer_swap(readme, recorded):
    (vae,) = (row["us"] for row in recorded("h200-swap")["swap"] if "VAE" in row["name"])
    stock, fused = (min(us["median"] for us in vae[name].values()) for name in ("stock", "fused"))
    assert f"VAE decoder {stock / fused:.1f}× as fast" in readme


def test_the_readmes_any_picture(readme, recorded):
    gpu, cpu = (recorded(f"{name}-any-picture")["any_picture"] for name in ("h200", "cpu"))
    quick, slow = (each["style"]["ordinary"]["median_ms"] for each in (gpu, cpu))
    assert f"in {quick:.1f} ms on an H200, or {slow:.0f} ms on two CPU cores" in readme
    ms = {name: row["median_ms"] for name, row in gpu["painting"].items()}
    adain = min(time for name, time in ms.items() if name.startswith("adain"))
    assert f"take {ms['fused']:.1f} ms, {adain / ms['fused']:.1f}× faster than AdaIN" in readme


def test_the_readmes_folder(readme, recorded):
    rates = recorded("h200-files")["jobs"]["folder"]["rates"]
    fused, loop = (median(rates[name]) for name in ("fused", "loop"))
    assert f"{fused:.0f} pictures a second, {fused / loop:.1f}× a plain" in readme


def test_the_readmes_video(readme, recorded):
    video = recorded("h200-video")["video"]
    steady, classic = (video["steadiness"][name]["shift_db"] for name in ("steady", "classic"))
    assert f"is {steady} dB, against {classic} for" in readme
    assert f"a clip goes at {video['clips'][1]['frames_a_second']:.0f} frames a second." in readme
    rows = recorded("h100-steady")["sizes"][0]["contenders"]
    fused, eager, compiled, best = (
        rows[name]["median_ms"] for name in ("fused", "torch", "compile", "compile-reindexed")
    )
    assert f"{1000 / fused:.0f} frames a second" in readme
    ratios = f"{eager / fused:.1f}× PyTorch fp32 and {compiled / fused:.1f}× torch.compile"
    assert f"{ratios} (at most {best / fused:.1f}× if" in readme


def test_the_readmes_headline(readme, recorded):
    (rows,) = (size["contenders"] for size in recorded("h100")["sizes"] if size["height"] == 1080)
    fused = rows["fused"]["median_ms"]
    assert f"takes {fused:.2f} ms" in readme
    assert f"path, which takes {rows['fused-portable']['median_ms']:.2f} ms" in readme
    for name, words in (
        ("torch", "faster than PyTorch fp32"),
        ("compile-autotune", "faster than torch.compile"),
        ("compile-reindexed", "behind"),
    ):
        assert f"{rows[name]['median_ms'] / fused:.1f}× {words}" in readme


def test_the_readmes_headline_from_file_to_file(readme, recorded):
    formats = recorded("h200-files")["files"]["sizes"][0]["formats"]

    def speed_ups(name):
        return [ways["plain"]["median_ms"] / ways[name]["median_ms"] for ways in formats.values()]

    assert f"painted in {formats['.jpg']['fused']['median_ms']:.1f} ms" in readme
    words = "{:.1f}× faster than a plain PyTorch script**, and {:.1f}× into a PNG"
    assert words.format(*speed_ups("fused")) in readme
    assert "give stock PyTorch {:.1f}× and {:.1f}×".format(*speed_ups("torch")) in readme


def test_the_chart(root, recorded):
    drawn = (root / "assets/speed.svg").read_text("utf-8")
    assert drawn == summary(recorded("h100")), "Run `make pictures`."
