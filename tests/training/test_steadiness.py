import pytest
import torch
from torch.nn import functional as F

from styleforge import networks
from styleforge.training import steadiness
from styleforge.training.steadiness import paint_with_flicker_loss


@pytest.fixture
def flicker(batch):
    photos = batch(64, 64).permute(0, 3, 1, 2).float()
    photos = torch.cat([photos, photos.flip(2), photos.flip(3)])

    def loss(paint, network="steady"):
        blank = networks.blank(network)
        painted, loss = paint_with_flicker_loss(
            blank, lambda x, samples: paint(x) / 255 + samples.view(-1, 1, 1, 1), photos
        )
        torch.testing.assert_close(painted, paint(photos) / 255 + torch.arange(3).view(3, 1, 1, 1))
        return loss

    return loss


def blur(x):
    return F.avg_pool2d(x, 3, 1, 1)


def blocks(x):
    return F.interpolate(x[:, :, ::4, ::4], scale_factor=4)


def test_paint_that_sticks_to_the_grid_costs_and_paint_that_moves_does_not(flicker, monkeypatch):
    monkeypatch.setattr(steadiness, "MAX_NOISE", 0)
    assert flicker(blur) < 8e-8
    assert flicker(blocks) > 1e-3


def test_paint_that_lets_noise_through_costs(flicker):
    assert sum(flicker(torch.clone) for _ in range(9)) > 4 * sum(flicker(blur) for _ in range(9))


def test_classic_has_no_flicker_loss(flicker):
    assert flicker(blocks, "classic") == 0
