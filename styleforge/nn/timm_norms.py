"""Stands in for timm's GroupNorms, which are known by name, so that timm need not be installed."""

from torch import Tensor, nn

from styleforge.nn import activations
from styleforge.nn.norms import FusedGroupNorm

_DROPOUTS = (nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d)


class FusedGroupNormAct(FusedGroupNorm):
    """A GroupNorm followed by its children `drop` and `act`. Only `fuse` makes one."""

    drop: nn.Module
    act: nn.Module

    def forward(self, x: Tensor) -> Tensor:
        if merged := self.merged_activation():
            return self.normalise(x, merged[0], merged[1])
        return self.act(self.drop(self.normalise(x, "identity")))

    def merged_activation(self) -> activations.Merged | None:
        """Returns the activation with which the norm alone does what all three do, or else None."""
        children = self._modules
        drop, act = children["drop"], children["act"]
        assert drop is not None and act is not None
        if passes_through(drop) and not activations.is_watched(drop, act):
            return activations.of_module(act)
        return None

    def extra_repr(self) -> str:
        return nn.GroupNorm.extra_repr(self)


def passes_through(drop: nn.Module) -> bool:
    return type(drop) is nn.Identity or (type(drop) in _DROPOUTS and not drop.training)


TIMM_REPLACEMENTS = {
    "timm.layers.norm.GroupNorm": FusedGroupNorm,
    "timm.layers.norm.GroupNorm1": FusedGroupNorm,
    "timm.models.metaformer.GroupNorm1NoBias": FusedGroupNorm,
    "timm.layers.norm_act.GroupNormAct": FusedGroupNormAct,
    "timm.layers.norm_act.GroupNorm1Act": FusedGroupNormAct,
}
