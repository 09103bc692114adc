import copy
import io
from functools import partial

import pytest
import torch
import torchvision
from torch import nn

from styleforge import StyleForgeError, fuse, list_styles
from styleforge.nn import FusedGroupNorm, fuse_report

GROUP_NORM = partial(nn.GroupNorm, 8)
# Each model comes with its number of norms, and the number of those that an activation follows.
FOREIGN = {
    "resnet18": (partial(torchvision.models.resnet18, norm_layer=GROUP_NORM), 20, 9),
    "resnet50": (partial(torchvision.models.resnet50, norm_layer=GROUP_NORM), 53, 33),
    "regnet": (partial(torchvision.models.regnet_x_400mf, norm_layer=GROUP_NORM), 71, 45),
    "efficientnet": (partial(torchvision.models.efficientnet_b0, norm_layer=GROUP_NORM), 49, 33),
}


def small():
    return nn.Sequential(nn.Conv2d(3, 8, 3), GROUP_NORM(8), nn.SiLU(), nn.BatchNorm2d(8))


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.slow
def test_torchvisions_models_give_the_same_results_and_gradients(backend, name, activations):
    make, norms, merged = FOREIGN[name]
    model = make(num_classes=5).to(backend.device, torch.float64).eval()
    x = backend.randn(2, 3, 64, 64, dtype=torch.float64)
    fused = fuse(model, backend=backend.name)
    found, expected = (
        [y := each(x), *torch.autograd.grad(y.square().sum(), list(each.parameters()))]
        for each in (fused, model)
    )
    torch.testing.assert_close(found, expected)
    assert list(fused.state_dict()) == list(model.state_dict())
    assert (len(activations), len(activations) - activations.count("identity")) == (norms, merged)
    assert sorted(fuse_report(fused).swapped.values()) == sorted(activations)


def test_it_trains_the_original_under_autocast(backend):
    model = torchvision.models.resnet18(num_classes=4, norm_layer=GROUP_NORM).to(backend.device)
    fused = fuse(model, backend=backend.name).to(memory_format=torch.channels_last)
    x, labels = backend.randn(4, 3, 32, 32), torch.arange(4, device=backend.device)
    optimiser = torch.optim.Adam(fused.parameters(), 1e-4)
    before = nn.functional.cross_entropy(model(x), labels)
    for _ in range(4):
        optimiser.zero_grad()
        with torch.autocast(backend.device, torch.bfloat16, enabled=backend.device == "cuda"):
            nn.functional.cross_entropy(fused(x), labels).backward()
        optimiser.step()
    assert nn.functional.cross_entropy(model(x), labels) < before / 2


def test_our_own_network():
    swapped = fuse_report(fuse(list_styles()[0].weights(None).build())).swapped
    assert sorted(swapped.values()) == ["identity"] * 5 + ["relu"] * 10


def test_a_backend_that_is_asked_for_reaches_norms_that_are_fused_already():
    assert fuse(fuse(fuse(small()), backend="torch"))[1].backend == "torch"


@pytest.mark.parametrize("make", [small, FOREIGN["resnet18"][0]])
@pytest.mark.parametrize("way", ["deepcopy", "save", "fuse", "compile"])
def test_the_result_is_an_ordinary_module(make, way, activations):
    fused, x = fuse(make()).eval(), torch.randn(1, 3, 32, 32)
    expected, before = fused(x), list(activations)
    if way == "save":
        torch.save(fused, file := io.BytesIO())
        again = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    else:
        compile_whole = partial(torch.compile, fullgraph=True, backend="eager")
        again = {"deepcopy": copy.deepcopy, "fuse": fuse, "compile": compile_whole}[way](fused)
    torch.testing.assert_close(again(x), expected)
    assert activations == before * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_the_report_says_what_was_left_and_why():
    class Wider(nn.GroupNorm):
        pass

    model = nn.ModuleDict(
        {
            "plain": nn.Sequential(nn.InstanceNorm2d(8), nn.GELU("tanh"), nn.InstanceNorm2d(8)),
            "tracks": nn.InstanceNorm2d(8, track_running_stats=True),
            "subclass": Wider(1, 8),
            "script": torch.jit.script(GROUP_NORM(8)),
            "compiled": torch.compile(nn.Sequential(GROUP_NORM(8))),
        }
    )
    assert str(fuse_report(fuse(model))).splitlines() == [
        "2 swapped, 1 of them with an activation; 4 left",
        "plain.0: swapped, with gelu_tanh only when its Sequential is called whole",
        "plain.2: swapped; it ends its Sequential",
        "tracks: left, since it tracks running statistics",
        f"subclass: left, since {__name__}.Wider is a subclass, which may do something else",
        "script: left, since it is TorchScript",
        "compiled._orig_mod.0: left, since it was not given to fuse, or a closure or a wrapper "
        "would not follow it into a copy; pass inplace=True",
    ]


def test_a_norm_alone_and_what_is_no_model(no_compiler):
    assert type(fuse(GROUP_NORM(8))) is FusedGroupNorm
    with pytest.raises(StyleForgeError, match="model must be"):
        fuse(small().state_dict())
    with pytest.raises(StyleForgeError, match="compiler"):
        fuse(small(), backend="fused")(torch.zeros(1, 3, 5, 5))
