import os
import subprocess
import sys
import venv
import zipfile
from email import message_from_bytes
from importlib import metadata

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from styleforge import ops
from styleforge.styles.store import bundled_styles

OPERATORS_NEED = "torch", "numpy", "ninja", "platformdirs"
ZEROGPU_PYTHON = ("3.10.13", "3.12.12")
ZEROGPU_TORCH = {"2.8.0": "0.23.0", "2.9.1": "0.24.1", "2.10.0": "0.25.0", "2.11.0": "0.26.0"}
"""The releases that ZeroGPU takes, each with its torchvision."""


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    """The wheel, unpacked as pip would."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.mark.slow
def test_the_wheel_has_all_that_it_needs(site, python, photo_file):
    code = f"""
import os, sys
os.chdir({str(photo_file.parent)!r})
sys.path.insert(0, {str(site)!r})
import torch, styleforge
from styleforge.web import gallery, page, routes
from styleforge.web.hosting.runner import Runner
page.build_page(Runner(torch.device("cpu")))
import styleforge.paths
print(styleforge.paths.CUDA_SOURCES / "pixels.cu")
assert list(styleforge.paths.CPU_SOURCES.glob("*/*.h"))
assert routes.static_url()
tiles = [styleforge.paths.thumbnail(card["name"]).exists() for card in gallery.cards()]
print(styleforge.stylize("photo.png", "kiss").size, sum(tiles))
"""
    source, painted = python(code).splitlines()
    assert source in map(str, site.rglob("*.cu"))
    assert painted == f"(70, 45) {len(bundled_styles())}"


@pytest.fixture(scope="module")
def needs(site):
    fields = message_from_bytes(next(site.glob("*.dist-info/METADATA")).read_bytes())
    return by_name(fields.get_all("Requires-Dist"))


def by_name(lines):
    parsed = [Requirement(line) for line in lines if not line.startswith("#")]
    return {
        canonicalize_name(each.name): each.specifier
        for each in parsed
        if "extra" not in str(each.marker)
    }


def test_requirements_txt_is_the_packages_dependencies_with_zerogpus_torch(needs, root):
    listed = by_name((root / "requirements.txt").read_text().splitlines())
    pins = {name: str(listed[name]).removeprefix("==") for name in ("torch", "torchvision")}
    assert tuple(pins.values()) in ZEROGPU_TORCH.items()
    assert all(pin in needs[name] for name, pin in pins.items())
    assert listed | pins == needs | pins


def with_requirements(name, extras=()):
    """The installed distributions that pip would install for `name`."""
    found = [metadata.distribution(name)]
    for each in map(Requirement, found[0].requires or ()):
        if not each.marker or any(each.marker.evaluate({"extra": e}) for e in ("", *extras)):
            found += with_requirements(each.name, each.extras)
    return found


@pytest.fixture(scope="module")
def minimal_python(tmp_path_factory):
    """A new environment that holds links to the operators' four dependencies, and nothing else."""
    folder = tmp_path_factory.mktemp("minimal")
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    needed = {each.name: each for name in OPERATORS_NEED for each in with_requirements(name)}
    for each in needed.values():
        for top in {file if file.parts[0] == ".." else file.parts[0] for file in each.files}:
            link = (site / top).resolve()
            if link.is_relative_to(folder) and link.parent.is_dir() and not link.exists():
                link.symlink_to(each.locate_file(top))
    return folder / "bin/python"


@pytest.mark.slow
@pytest.mark.cxx
@pytest.mark.nvrtc
def test_the_operators_need_only_four_packages(minimal_python, root, tmp_path, device):
    """The cache starts empty, so that both compilers run."""
    done = subprocess.run(
        [minimal_python, root / "tests/operators_alone.py", str(device)],
        env=os.environ | {"PYTHONPATH": str(root), "STYLEFORGE_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == [*ops.__all__, "fuse", "nvrtc"]
    assert list(tmp_path.rglob("*.kernel" if device.type == "cuda" else "*.so"))


def test_scripts_lie_in_tools_and_not_among_the_data(root):
    assert [
        f for name in ("assets", "benchmarks", "kernels") for f in (root / name).rglob("*.py")
    ] == []


def test_the_readme_describes_a_space(needs, root):
    _, header, _ = (root / "README.md").read_text("utf-8").split("---\n", 2)
    card = yaml.safe_load(header)
    assert card["sdk_version"] in needs[card["sdk"]]
    assert card["python_version"] in ZEROGPU_PYTHON
    assert (root / card["app_file"]).is_file()
    assert len(card["short_description"]) <= 60
