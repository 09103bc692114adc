"""The perceptual losses, one for each loss network. docs/training.md lists their terms."""

from styleforge.training.features import LossNetwork, Vgg16
from styleforge.training.losses.base import Loss
from styleforge.training.losses.resnet import ResNetLoss
from styleforge.training.losses.vgg import VggLoss

__all__ = ["Loss", "loss_class"]


def loss_class(network: LossNetwork) -> type[Loss]:
    return VggLoss if isinstance(network, Vgg16) else ResNetLoss
