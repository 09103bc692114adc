import hashlib
import json
import os
from pathlib import Path

import pytest
import torch

from styleforge import paths, style_from, stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.styles.archive import read_archive, write_archive
from styleforge.styles.store import find_style
from styleforge.training.trainer import Trainer

COMMAND = "train", "--photos=photos", "--paintings=paintings", "--out=run", "--batch=2", "--crop=48"


@pytest.fixture
def train(cli, photo, tmp_path, monkeypatch, small_banks, vgg_file):
    monkeypatch.chdir(tmp_path)
    for name in ("photos/a.jpg", "paintings/My Cat.png"):
        (tmp_path / name).parent.mkdir()
        photo(120, 100).save(name)
    (tmp_path / "photos/broken.jpg").touch()
    recipe = {"painting": "My Cat.png", "name": "my-cat", "title": "My Cat", "boldness": 0.3}
    Path("recipes.json").write_text(json.dumps([recipe | {"size": 96}]))
    options = "--recipes", "recipes.json", "--loss-network", vgg_file
    return lambda steps, *more: cli(*COMMAND, *options, "--steps", steps, *more)


@pytest.fixture
def resnet_file():
    return os.environ["STYLEFORGE_LOSS_NETWORK"]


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
    assert (style.title, style.boldness, style.has_dial("classic")) == ("My Cat", 0.3, True)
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "file", "tensors"),
    [
        ("classic", "checkpoint", "80d71469a1ba6ef5"),
        ("steady", "steady-checkpoint", "3278fc69aa417022"),
    ],
)
@pytest.mark.usefixtures("train")
def test_a_checkpoint_of_the_first_release_resumes(cli, photo, network, file, tensors):
    """The hashes are those of checkpoints that ed5c24c wrote, which are too large to keep.

    One painting has a bundled recipe, which has changed since then.
    """
    photo(120, 100).save("paintings/klimt-the-kiss.jpg")
    cli(*COMMAND, "--network", network, "--steps", 2)
    _, state = read_archive(file := Path(f"run/{file}.safetensors"), "checkpoint")
    shapes = sorted((name, [*tensor.shape]) for name, tensor in state.items())
    assert hashlib.sha256(repr(shapes).encode()).hexdigest().startswith(tensors)
    identity = "b8c436ef995cc78fb9e6b522b9aa26d96f740dd7e834d278bb0167611f061137"
    write_archive(file, "checkpoint", {"version": 1, "identity": identity, "done": 2}, state)
    done = cli(*COMMAND, "--network", network, "--steps", 3)
    assert "with ResNet-18" in done.err
    assert (done.status, read_archive(file, "checkpoint")[1]["adam/0/step"]) == (0, 3)
    assert not find_style("run/styles/kiss.safetensors").has_dial(network)


@pytest.mark.slow
def test_a_run_goes_on_from_trained_models(train):
    assert train(1, "--start", paths.MODELS).status == 0
    ours = find_style("run/styles/my-cat.safetensors").weights().convolutions.tensors
    for name, bundled in find_style("kiss").weights().convolutions.tensors.items():
        if bundled.ndim == 4:
            assert torch.cosine_similarity(ours[name].flatten(), bundled.flatten(), 0) > 0.99


@pytest.mark.slow
def test_a_frozen_run_adds_a_style_on_the_same_convolutions(train, network):
    frozen = "--start", paths.MODELS, "--freeze", "--network", network
    assert train(1, *frozen).status == 0
    first = find_style("run/styles/my-cat.safetensors").weights()
    assert "Resuming at step 1" in train(2, *frozen).err
    find_style("kiss-v1").save("other/styles/my-cat.safetensors")
    assert "on other convolutions" in train(3, *frozen, "--start", "other").err
    second = find_style("run/styles/my-cat.safetensors").weights()
    assert second.convolutions == find_style("kiss").weights(network).convolutions
    assert not all(torch.equal(first.norms[name], norm) for name, norm in second.norms.items())


@pytest.mark.slow
@pytest.mark.usefixtures("train")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_encoder_is_trained_resumed_and_used(cli, photo, vgg_file, monkeypatch, network, device):
    command = *COMMAND, "--crop=72", "--encoder", "--loss-network", vgg_file, "--device", device
    command += "--network", network, "--start", paths.MODELS
    assert cli(*command, "--steps", 3).status == 0
    assert "Resuming at step 3" in cli(*command, "--steps", 4).err
    bundled = style_from(photo(50, 40))
    monkeypatch.setenv("STYLEFORGE_ENCODER", "run")
    ours = style_from(photo(50, 40))
    assert ours.networks == (network,)
    assert ours.weights().convolutions != bundled.weights(network).convolutions
    ours.save("elsewhere/deep/mine.safetensors")
    painted = (
        stylize(photo(64, 64), each, network=network, boldness=0) for each in (ours, bundled)
    )
    assert psnr(*map(to_batch, painted)) > 15  # Four steps leave it near its start.
    assert stylize(photo(30, 20), "elsewhere/deep/mine.safetensors") == stylize(photo(30, 20), ours)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--freeze", "--freeze needs --start"),
        ("--encoder --recipes recipes.json", "takes no recipes"),
        ("--encoder", "needs a --crop of 72"),
        ("--encoder --crop 72", "trains on VGG-16, not on ResNet-18"),
    ],
)
@pytest.mark.usefixtures("train")
def test_options_that_do_not_go_together_are_explained(cli, options, message):
    done = cli(*COMMAND, *options.split())
    assert done.status == 1
    assert message in done.err


def test_another_run_is_not_overwritten(train, photo, tmp_path, resnet_file):
    train(1, "--loss-network", resnet_file)
    assert "holds a run on ResNet-18, not on VGG-16" in train(2).err
    photo(99, 99).save("paintings/other.png")
    assert "holds a run with other paintings" in train(2).err
    assert steps_taken(tmp_path) == 1


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--paintings", "nowhere", "no paintings in nowhere"),
        ("--photos", "nowhere", "no readable photos in nowhere"),
        ("--loss-network", "photos/a.jpg", "not a VGG-16 or a ResNet-18"),
        ("--start", "photos", "no styles on classic to start from in photos"),
        ("--network", "still", "must be classic or steady"),
        ("--recipes", "photos/a.jpg", "not a list of recipes"),
    ],
)
def test_bad_input_is_explained(train, option, value, message):
    done = train(1, option, value)
    assert done.status == 1
    assert message in done.err
