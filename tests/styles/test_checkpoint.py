import pytest
import safetensors.torch
import torch
from torch.nn import functional as F

from styleforge import StyleForgeError, Stylizer
from styleforge.media.pixels import psnr
from styleforge.styles.store import find_style


@pytest.fixture
def state(checkpoint):
    return torch.load(checkpoint)


def as_in_the_example(state, pixels):
    """The network from a checkpoint's float32 tensors alone, sharing no code with ours."""

    def conv(x, name, stride=1):
        weight = state[f"{name}.conv2d.weight"]
        padded = F.pad(x, [weight.shape[2] // 2] * 4, "reflect")
        return F.conv2d(padded, weight, state[f"{name}.conv2d.bias"], stride)

    def norm(x, name):
        return F.instance_norm(x, weight=state[f"{name}.weight"], bias=state[f"{name}.bias"])

    x = pixels.permute(0, 3, 1, 2).float()
    for i in (1, 2, 3):
        x = norm(conv(x, f"conv{i}", min(i, 2)), f"in{i}").relu()
    for res in (f"res{i}" for i in range(1, 6)):
        inner = norm(conv(x, f"{res}.conv1"), f"{res}.in1").relu()
        x = x + norm(conv(inner, f"{res}.conv2"), f"{res}.in2")
    for i in (1, 2):
        x = norm(conv(F.interpolate(x, scale_factor=2), f"deconv{i}"), f"in{i + 3}").relu()
    return conv(x, "deconv3").clamp(0, 255).permute(0, 2, 3, 1)


def test_a_checkpoint_paints_as_in_stock_pytorch(backend, checkpoint, state, batch):
    stylizer = Stylizer(checkpoint, backend=backend.name, device=backend.device)
    assert stylizer.style.name == "candy"
    assert psnr(stylizer(batch(240, 160)), as_in_the_example(state, batch(240, 160))) >= 45


def with_statistics(state):
    extra = {"running_mean": torch.zeros(32), "running_var": torch.ones(32)}
    return state | {
        f"in1.{k}": t for k, t in (extra | {"num_batches_tracked": torch.tensor(7)}).items()
    }


@pytest.mark.parametrize(
    "save",
    [
        lambda s, file: torch.save(with_statistics(s), file, _use_new_zipfile_serialization=False),
        lambda s, file: torch.save({f"module.{k}": t for k, t in s.items()}, file),
        lambda s, file: torch.save({"epoch": 2, "state_dict": s}, file),
        lambda s, file: torch.save({k: torch.nn.Parameter(t) for k, t in s.items()}, file),
        safetensors.torch.save_file,
    ],
    ids=["old", "parallel", "wrapped", "parameters", "safetensors"],
)
def test_other_ways_to_save_it(checkpoint, state, tmp_path, save):
    save(state, tmp_path / "a.model")
    found, expected = (find_style(file).weights() for file in (tmp_path / "a.model", checkpoint))
    assert found.convolutions == expected.convolutions
    torch.testing.assert_close(found.norms, expected.norms)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: torch.nn.Linear(2, 2).state_dict(), "not the network of .*: it has weight"),
        (lambda s: s | {"res6.in1.bias": torch.zeros(128)}, "it has res6.in1.bias"),
        (lambda s: {k: t for k, t in s.items() if k != "in5.bias"}, "it lacks in5.bias"),
        (lambda s: s | {"in1.bias": torch.zeros(16)}, r"its in1.bias is \[16\], not \[32\]"),
        (lambda s: s | {"in1.bias": 3}, "not a plain tensor"),
        (lambda s: s | {"in1.bias": torch.full((32,), 1e9)}, "is damaged"),
        (lambda s: [1, 2], "it lacks conv1"),
        (lambda s: torch.nn.Linear(2, 2), "nor a checkpoint of plain weights"),
    ],
)
def test_anything_else_is_refused_by_name(state, tmp_path, change, message):
    torch.save(change(state), tmp_path / "other.pth")
    with pytest.raises(StyleForgeError, match=rf"other\.pth .*{message}"):
        find_style(tmp_path / "other.pth")


def test_no_code_in_a_checkpoint_runs(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"state_dict": Marker()}, tmp_path / "a.pth")
    with pytest.raises(StyleForgeError, match="plain weights"):
        find_style(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


def test_saved_as_a_style_it_is_one_file_that_is_checked(checkpoint, tmp_path):
    file = tmp_path / "candy.safetensors"
    find_style(checkpoint).save(file)
    assert find_style(file).weights().convolutions == find_style(checkpoint).weights().convolutions
    file.write_bytes(file.read_bytes()[:-2] + b"\0\0")
    with pytest.raises(StyleForgeError, match="do not match its hash"):
        find_style(file)
