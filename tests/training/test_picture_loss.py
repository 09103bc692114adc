"""The encoder's loss, its colour grade, and its training pictures."""

import pytest
import torch

from styleforge import paths
from styleforge.training.encoder import AnyStyle
from styleforge.training.features import Vgg16
from styleforge.training.losses.base import chroma
from styleforge.training.losses.grade import Palette
from styleforge.training.losses.picture import PictureLoss
from styleforge.training.pretrained import load_loss_network
from styleforge.training.style_pictures import StylePictures
from tests.training.test_losses import Operators

pytestmark = pytest.mark.usefixtures("small_banks")

SIDE = 72


@pytest.fixture
def subject(batch):
    return batch(SIDE, SIDE).permute(0, 3, 1, 2) / 255


@pytest.fixture
def stripes():
    dark, light = torch.tensor([[0.1, 0.2, 0.5], [0.9, 0.8, 0.5]]).view(2, 1, 3, 1, 1)
    return torch.where(torch.arange(SIDE) // 8 % 2 == 0, dark, light).expand(-1, -1, SIDE, -1)


def test_a_grade_has_the_pictures_colours_and_the_photos_shapes(subject, stripes):
    graded = Palette.of(stripes).grade(subject)
    torch.testing.assert_close(graded.mean((2, 3)), stripes.mean((2, 3)), rtol=0, atol=0.05)
    light, warmth = subject.mean(1), graded[:, 0] - graded[:, 2]
    assert torch.corrcoef(torch.cat([light, graded.mean(1), warmth]).flatten(1))[0].min() > 0.7


def test_a_grey_picture_grades_to_grey_and_a_black_one_keeps_the_subject(subject):
    assert (
        chroma(Palette.of(subject.mean(1, keepdim=True).expand_as(subject)).grade(subject))
        .abs()
        .max()
        < 1e-3
    )
    assert Palette.of(0 * subject).grade(subject).std() > 0.1


def test_the_gentle_end_wants_the_grade_and_the_bold_end_the_picture(subject, stripes, vgg_file):
    loss = PictureLoss(load_loss_network(vgg_file, Vgg16), stripes[:, None, :, 8:, 8:])
    painted, photos = (
        torch.cat([Palette.of(stripes).grade(subject), stripes]),
        subject.repeat(2, 1, 1, 1),
    )
    gentle, bold = (
        loss(painted, photos, torch.tensor([0, 0]), torch.full([2], b)) for b in (0.0, 1.0)
    )
    assert gentle[0] < gentle[1] / 10
    assert bold[1] < bold[0]


def test_drawn_pictures_are_varied_and_in_range(batch):
    torch.manual_seed(0)
    drawn = StylePictures(paths.PHOTOS, batch(288, 288).permute(0, 3, 1, 2), 64).draw(200)
    assert drawn.shape == (200, 3, 64, 64)
    assert 0 <= drawn.min() < drawn.max() <= 1
    assert 3 < (chroma(drawn).abs().amax((1, 2, 3)) < 1e-4).sum() < 40
    assert drawn.mean((2, 3)).std(0).min() > 0.1


@pytest.mark.slow
def test_a_step_reaches_the_encoder_and_never_waits_for_the_device(batch, vgg_file, network):
    photos, model = batch(SIDE, SIDE).permute(0, 3, 1, 2), AnyStyle(network)
    model.start_from(paths.MODELS)
    pictures = StylePictures(paths.PHOTOS, photos, SIDE - 8)
    draw, loss = model.objective(load_loss_network(vgg_file, Vgg16), pictures)
    with Operators() as seen:
        loss(photos.float(), draw(torch.arange(1)), torch.ones(1)).backward()
    assert not seen.names & {"_local_scalar_dense", "nonzero", "lift_fresh"}
    assert all(
        each.grad.isfinite().all() and each.grad.any() for each in model.encoder.parameters()
    )
