import sys

import pytest
import torch

from styleforge import StyleForgeError, Stylizer, export_onnx, paths
from styleforge.media.pixels import psnr

SIZES = [(1, 1), (3, 90), (90, 2), (8, 8), (25, 26), (67, 38), (401, 390)]


def check_agreement(file, stylizer, batch, sizes=SIZES, least_db=45):
    import onnxruntime

    session = onnxruntime.InferenceSession(file)
    for end in (*session.get_inputs(), *session.get_outputs()):
        assert (end.type, end.shape) == ("tensor(uint8)", ["batch", "height", "width", 3])
    for index, size in enumerate(sizes):
        pixels = torch.cat([batch(*size), 255 - batch(*size)][: 1 + index % 2])
        (painted,) = session.run(["painted"], {"pixels": pixels.numpy()})
        assert painted.shape == pixels.shape
        assert psnr(torch.from_numpy(painted), stylizer(pixels)) >= least_db


@pytest.mark.slow
def test_onnx_runtime_agrees_with_stock_at_any_size(network, batch, tmp_path, root):
    options = {"network": network, "boldness": 0.9}
    export_onnx("kiss:2,scream", file := tmp_path / "new/kiss.onnx", **options)
    stock = Stylizer("kiss:2,scream", backend="torch", device="cpu", **options)
    check_agreement(file, stock, batch)
    assert list(file.parent.iterdir()) == [file]
    assert str(root).encode() not in file.read_bytes()


@pytest.mark.slow
def test_the_command_exports_a_blend_over_two_sets_of_convolutions(python, batch, tmp_path):
    blend, file = f"{paths.painting('signac')}:2,kiss-v1", tmp_path / "a.onnx"
    arguments = ["styleforge", "styles", "export", blend, "-o", str(file), "--network", "steady"]
    code = f"import sys; sys.argv = {arguments}; sys.stderr = sys.stdout\n"
    printed = python(f"{code}from styleforge.cli import main; main()")
    assert printed == f"Saved {blend} to {file}."
    stock = Stylizer(blend, network="steady", backend="torch", device="cpu")
    check_agreement(file, stock, batch, SIZES[:-1])


@pytest.mark.slow
@pytest.mark.cxx
def test_group_norm_does_not_drift_on_a_large_picture(batch, tmp_path):
    """ONNX Runtime's own sums give 65 dB here, and less with every further pixel."""
    export_onnx("starry-night", file := tmp_path / "a.onnx", network="steady")
    fused = Stylizer("starry-night", network="steady", backend="fused", device="cpu")
    check_agreement(file, fused, batch, [(1920, 1080)], least_db=72)


def test_the_error_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(StyleForgeError, match=r"needs onnxscript; .*styleforge\[onnx\]"):
        export_onnx("kiss", tmp_path / "kiss.onnx")
    assert not list(tmp_path.iterdir())


def test_the_styles_own_picture_is_not_overwritten(photo_file):
    with pytest.raises(StyleForgeError, match="is an original"):
        export_onnx(photo_file, photo_file)
