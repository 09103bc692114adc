import subprocess
import sys
import zipfile
from email import message_from_bytes

import pytest
from packaging.requirements import Requirement


@pytest.fixture(scope="module")
def site(root, tmp_path_factory):
    """The wheel, unpacked as pip would."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_all_that_it_needs(site, python, photo_file):
    code = f"""
import os, sys
os.chdir({str(photo_file.parent)!r})
sys.path.insert(0, {str(site)!r})
import torch, styleforge
from styleforge.web import look, page
from styleforge.web.hosting.runner import Runner
page.build_page(Runner(torch.device("cpu")))
print(styleforge.paths.CUDA_SOURCES / "pixels.cu")
assert list(styleforge.paths.CPU_SOURCES.glob("*/*.h"))
print(styleforge.stylize("photo.png", "kiss").size, look.css().count("data:image"))
"""
    source, painted = python(code).splitlines()
    assert source in map(str, site.rglob("*.cu"))
    assert painted == "(70, 45) 16"


def test_requirements_txt_is_the_packages_dependencies(site, root):
    def parse(lines):
        needs = [Requirement(line.replace("_", "-")) for line in lines if not line.startswith("#")]
        return {need for need in needs if need.marker is None}

    metadata = message_from_bytes(next(site.glob("*.dist-info/METADATA")).read_bytes())
    listed = (root / "requirements.txt").read_text().splitlines()
    assert parse(listed) == parse(metadata.get_all("Requires-Dist"))
