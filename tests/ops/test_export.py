"""A fused model is exported as its stock twin is, for any height and width."""

import io

import pytest
import torch
from torch import nn

import styleforge

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning", "ignore::FutureWarning"
    ),
]

ANY_SIZE = (dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),)


@pytest.fixture
def model(device, channels_last):
    norms = nn.InstanceNorm2d(8, affine=True), nn.GroupNorm(2, 8), nn.InstanceNorm2d(8)
    layers = (layer for norm in norms for layer in (norm, nn.LeakyReLU(0.2)))
    model = nn.Sequential(nn.Conv2d(3, 8, 1), *layers)
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield model.to(device, memory_format=layout).eval()


@pytest.fixture
def images(device):
    """The second is large enough for a CPU's kernels, and the first is not."""
    return [torch.randn(shape, device=device) for shape in ((2, 3, 12, 16), (3, 3, 120, 130))]


@pytest.mark.parametrize("strict", [False, True])
def test_torch_export(model, images, strict):
    sides = {2: torch.export.Dim("height", min=2), 3: torch.export.Dim("width", min=2)}
    for shapes, examples in ((ANY_SIZE, images), ((sides,), [x[:2] for x in images])):
        fused = styleforge.fuse(model)
        program = torch.export.export(fused, (examples[0],), dynamic_shapes=shapes, strict=strict)
        assert ("styleforge" in program.graph_module.code) == images[0].is_cuda
        torch.export.save(program, file := io.BytesIO())
        loaded = torch.export.load(file).module()
        for x in examples:
            torch.testing.assert_close(loaded(x), model(x), rtol=1e-4, atol=1e-4)


def test_jit_trace(model, images):
    traced = torch.jit.trace(styleforge.fuse(model), images[0])
    for x in images:
        torch.testing.assert_close(traced(x), model(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(model, images, dynamo, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    axes = {"x": {0: "samples", 2: "height", 3: "width"}}
    sizes = {"dynamic_shapes": ANY_SIZE} if dynamo else {"dynamic_axes": axes}
    file, fused = tmp_path / "model.onnx", styleforge.fuse(model)
    torch.onnx.export(fused, (images[0],), file, input_names=["x"], dynamo=dynamo, **sizes)
    session = onnxruntime.InferenceSession(file)
    for x in images:
        y = torch.from_numpy(session.run(None, {"x": x.cpu().numpy()})[0])
        torch.testing.assert_close(y, model(x).cpu(), rtol=1e-3, atol=1e-3)


def test_onnx_refuses_the_fused_backend(model, images, tmp_path):
    fused = styleforge.fuse(model, backend="fused")
    with pytest.raises(styleforge.StyleForgeError, match="ONNX has no form"):
        torch.onnx.export(fused, (images[0],), tmp_path / "model.onnx", dynamo=False)
