import copy
import json

import pytest
import torch
from torch import nn

from styleforge import StyleForgeError
from styleforge.bench import swap, swap_cases
from styleforge.bench.report.swap import swap_line, swap_tables
from styleforge.bench.swap_cases import CASES, Case
from styleforge.cli import app

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    for name in ("ROUNDS", "RUNS", "LAYER_CALLS"):
        monkeypatch.setattr(swap, name, 1)


@pytest.mark.cxx
@pytest.mark.parametrize("key", ["group-norm", "instance-norm", "backward"])
def test_a_layer_is_merged_agrees_and_is_reported(key, device):
    row = json.loads(json.dumps(swap.time_swap(CASES[key], device), allow_nan=False))
    assert row["norms"] == {"swapped": 1, "merged": 1, "left": 0}
    assert (row["psnr_db"]["fused"] or 99) > 60
    if key == "backward":
        assert (row["gradients_db"]["fused"] or 99) > 50
    stock, fused = (min(us["median"] for us in each.values()) for each in row["us"].values())
    assert f"{stock / fused:.2f}×" in swap_tables([row])[1]
    assert f"{stock / fused:.2f}×" in swap_line(row)


@pytest.mark.cxx
@pytest.mark.parametrize(
    ("case", "norms"),
    [
        (swap_cases.classic(16), 15),
        pytest.param(swap_cases.unet(16, width=32), 61, marks=pytest.mark.slow),
        pytest.param(swap_cases.vae_decoder(32, width=32), 30, marks=pytest.mark.slow),
        pytest.param(swap_cases.resnet(1, side=64), 51, marks=pytest.mark.slow),
    ],
    ids=["classic", "unet", "vae", "resnet"],
)
def test_a_model_agrees_and_a_wrong_norm_would_show(case, norms, device, monkeypatch):
    if case.needs:
        pytest.importorskip(case.needs)
    row = swap.time_swap(case, device)
    assert row["norms"]["swapped"] + row["norms"]["left"] == norms
    assert (row["psnr_db"]["fused"] or 99) > 45

    def without_biases(model, **options):
        wrong = copy.deepcopy(model)
        for module in wrong.modules():
            if isinstance(module, nn.GroupNorm | nn.InstanceNorm2d):
                nn.init.zeros_(module.bias)
        return wrong

    monkeypatch.setattr(swap, "fuse", without_biases)
    assert swap.time_swap(case, device)["psnr_db"]["fused"] < 35


@pytest.mark.gpu
def test_graphs_are_timed_beside_liger_or_say_that_it_is_missing():
    row = swap.time_swap(swap_cases.group_norm((2, 64, 8, 8)), torch.device("cuda", 0))
    assert all((each or 99) > 60 for each in row["psnr_db"].values())
    assert "Liger" in "".join(swap_tables([row]))


@pytest.mark.cxx
def test_the_command_shows_each_row_and_records_it(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(swap_cases, "CPU_CASES", {"one": CASES["group-norm"]})
    options = "--no-engine", "--no-operators", "--swap", "--device", "cpu"
    app(["bench", *options, "--json", str(tmp_path / "swap.json")], standalone_mode=False)
    rows, printed = json.loads((tmp_path / "swap.json").read_text())["swap"], capsys.readouterr()
    assert swap_line(rows[0]) in printed.err
    assert "\n\n".join(swap_tables(rows)) in printed.out


def test_a_row_without_its_package_says_so():
    row = swap.time_swap(CASES["unet"]._replace(needs="no_such_package"), CPU)
    assert swap_tables([row]) == [f"{row['name']} was left out: no_such_package is not installed."]


@pytest.mark.parametrize("value", [0, torch.inf])
def test_an_output_that_would_agree_with_anything_is_refused(value):
    case = Case("Flat", lambda: (nn.ReLU(), [torch.full((1, 2, 3, 4), value)]), "model")
    with pytest.raises(StyleForgeError, match="constant or not finite"):
        swap.time_swap(case, CPU)
