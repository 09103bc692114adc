import pytest
import torch

from styleforge import StyleForgeError, list_styles, paths
from styleforge.styles.store import find_style
from styleforge.training import optimiser
from styleforge.training.data import load_painting, random_grain
from styleforge.training.features import ResNet18
from styleforge.training.gallery import ManyStyles
from styleforge.training.losses.resnet import ResNetLoss
from styleforge.training.recipes import LossWeights, Recipe, read_recipes, recipes_for
from styleforge.training.settings import Settings
from styleforge.training.start import starting_dials
from styleforge.training.trainer import Trainer


@pytest.mark.parametrize("boldness", [0, 0.3, 1])
def test_the_exported_network_paints_as_the_trained_one(network, boldness):
    model = ManyStyles(2, network).eval().requires_grad_(False)
    model.styles += 0.2 * torch.randn_like(model.styles)
    model.reach += 0.1 * torch.randn_like(model.reach)
    photos = torch.rand(2, 3, 34, 31) * 255
    trained = 255 * model.paint(photos, model.rows(torch.tensor([1, 0]), torch.full([2], boldness)))
    second, first = (dial.at(boldness).build() for dial in model.export())
    exported = torch.cat([first(photos[:1]), second(photos[1:])])
    torch.testing.assert_close(exported, trained, rtol=0, atol=0.5)


def test_a_run_starts_where_the_styles_are_and_a_new_one_at_their_mean(network):
    model = ManyStyles(2, network)
    model.start_from(starting_dials(paths.MODELS, ["kiss", "new"], network))
    kiss, new = model.export()
    for end in (0, 1):
        ours, theirs = kiss.at(end), find_style("kiss").weights(network, boldness=end)
        photos = torch.rand(1, 3, 32, 32) * 255
        torch.testing.assert_close(ours.build()(photos), theirs.build()(photos), rtol=0, atol=0.5)
    for name, mean in new.at(0).norms.items():
        every = torch.stack([s.weights(network, boldness=0).norms[name] for s in list_styles()])
        torch.testing.assert_close(mean.float(), every.float().mean(0), rtol=0, atol=0.01)


@pytest.mark.parametrize(("names", "like"), [(["new"], "kiss"), (["new", "kiss-v1"], "kiss-v1")])
def test_a_run_takes_the_convolutions_of_a_known_name_or_else_the_commonest(network, names, like):
    for dial in starting_dials(paths.MODELS, names, network):
        assert dial.convolutions == find_style(like).weights(network).convolutions


@pytest.mark.slow
@pytest.mark.usefixtures("small_banks")
def test_each_style_moves_towards_its_own_painting(batch, monkeypatch):
    monkeypatch.setattr(optimiser, "WARM_UP_STEPS", 1)
    model, photos = ManyStyles(2, dial=False), batch(288, 288).permute(0, 3, 1, 2)
    red = photos[:, :, ::4, ::4] / 255 * torch.tensor([1, 0.5, 0.2]).view(3, 1, 1)
    weights = [LossWeights(style=0, detail=0)] * 2
    objective = ResNetLoss(ResNet18(), [red, red.flip(1)], weights, 48)
    trainer = Trainer(
        model, model.objective(objective), photos, Settings(steps=30, batch=2, crop=48)
    )
    losses = [trainer.step().item() for _ in range(30)]
    crops = photos[:, :, :48, :48].float().repeat(2, 1, 1, 1)
    colours = model.paint(crops, model.styles).mean((2, 3))
    assert losses[-1] < 0.8 * losses[0]
    redness = colours[:, 0] - colours[:, 2]
    assert redness[0] > redness[1] + 0.1


def test_grain_has_colour_but_no_brightness():
    grain = random_grain(torch.empty(3, 64, 64))
    assert grain.std() > 5
    assert grain.sum(0).abs().max() <= 1


def test_a_painting_is_cropped_and_scaled(photo, tmp_path):
    photo(400, 100).save(tmp_path / "a.png")
    painting = load_painting(tmp_path, Recipe("a.png", "a", crop=(0, 0, 1, 0.25), size=400))
    assert painting.shape == (1, 3, 100, 1600)


def test_the_bundled_recipes_are_the_bundled_styles():
    described = [(r.name, r.title, r.artist) for r in read_recipes(paths.STYLE_LIST)]
    assert described == [(s.name, s.title, s.artist) for s in list_styles()]


def test_paintings_without_a_recipe_are_named_after_their_files(tmp_path):
    for name in ("known.png", "Été <b>.jpg"):
        (tmp_path / name).touch()
    known = [Recipe("absent.png", "absent"), Recipe("known.png", "famous")]
    assert [recipe.name for recipe in recipes_for(tmp_path, known)] == ["famous", "été-b"]
    (tmp_path / "famous.jpg").touch()
    with pytest.raises(StyleForgeError, match="would both be the style famous"):
        recipes_for(tmp_path, known)
