import pytest
import safetensors.torch

from styleforge import stylize
from styleforge.styles.archive import read_archive
from styleforge.styles.store import find_style
from styleforge.training import loss
from styleforge.training.features import LossNetwork
from styleforge.training.trainer import Trainer


@pytest.fixture
def train(cli, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loss, "SORTED", 256)
    monkeypatch.setattr(loss, "BANK", 512)
    for name in ("photos/a.jpg", "paintings/My Cat.png"):
        (tmp_path / name).parent.mkdir()
        photo(120, 100).save(name)
    (tmp_path / "photos/broken.jpg").touch()
    safetensors.torch.save_file(LossNetwork().state_dict(), "resnet")
    command = "train --photos photos --paintings paintings -o run --loss-network resnet --batch 2"
    return lambda steps, *more: cli(*command.split(), "--crop", 48, "--steps", steps, *more)


def steps_taken(tmp_path):
    header, state = read_archive(tmp_path / "run/checkpoint.safetensors", "checkpoint")
    assert state["adam/0/step"] == header["done"]
    return header["done"]


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_stopped_run_resumes_and_gives_a_style(train, photo, tmp_path, monkeypatch, device):
    step = Trainer.step

    def interrupted(trainer):
        if trainer.done == 4:
            raise KeyboardInterrupt
        return step(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted)
        assert "Stopped at step 4" in train(8, "--device", device).err
    assert steps_taken(tmp_path) == 4
    done = train(8, "--device", device)
    assert (done.status, steps_taken(tmp_path)) == (0, 8)
    assert "Resuming at step 4" in done.err
    style = find_style("run/styles/my-cat.safetensors")
    assert style.title == "My Cat"
    assert stylize(photo(30, 20), style).size == (30, 20)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_both_networks_go_into_one_style(train, tmp_path, device):
    train(1, "--device", device)
    first = find_style("run/styles/my-cat.safetensors").weights()
    assert train(4, "--network", "steady", "--device", device).status == 0
    assert "Resuming at step 4" in train(5, "--network", "steady", "--device", device).err
    style = find_style("run/styles/my-cat.safetensors")
    assert style.networks == ("classic", "steady")
    assert (style.weights().convolutions, steps_taken(tmp_path)) == (first.convolutions, 1)


def test_another_run_is_not_overwritten(train, photo, tmp_path):
    train(1)
    photo(99, 99).save("paintings/other.png")
    assert "holds a run with other paintings" in train(2).err
    assert steps_taken(tmp_path) == 1


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--paintings", "nowhere", "no paintings in nowhere"),
        ("--photos", "nowhere", "no readable photos in nowhere"),
        ("--loss-network", "photos/a.jpg", "not a ResNet-18"),
        ("--network", "still", "must be classic or steady"),
        ("--recipes", "photos/a.jpg", "not a list of recipes"),
    ],
)
def test_bad_input_is_explained(train, option, value, message):
    done = train(1, option, value)
    assert done.status == 1
    assert message in done.err
