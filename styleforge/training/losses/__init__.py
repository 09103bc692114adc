"""The perceptual losses, one for each loss network. docs/training.md lists their terms."""

from torch import Tensor

from styleforge.training.features import LossNetwork, Vgg16
from styleforge.training.losses.base import Loss, tiles
from styleforge.training.losses.picture import PictureLoss
from styleforge.training.losses.resnet import ResNetLoss, ResNetPictureLoss
from styleforge.training.losses.vgg import VggLoss

__all__ = ["Loss", "loss_class", "picture_loss"]


def loss_class(network: LossNetwork) -> type[Loss]:
    """Returns the loss for paintings that have recipes."""
    return VggLoss if isinstance(network, Vgg16) else ResNetLoss


def picture_loss(network: LossNetwork, picture: Tensor, crop: int) -> PictureLoss | Loss:
    """Returns the loss for one (1, 3, H, W) picture of any kind, and samples of side `crop`."""
    if isinstance(network, Vgg16):
        return PictureLoss(network, tiles(picture, crop))
    return ResNetPictureLoss(network, picture, crop)
