import torch

from styleforge import networks
from styleforge.networks.layers import add_grain


def test_the_layers_are_named_as_in_pytorch_examples():
    convolutions = [f"{kind}{i}.conv2d" for kind in ("conv", "deconv") for i in (1, 2, 3)]
    convolutions += [f"res{i}.conv{j}.conv2d" for i in range(1, 6) for j in (1, 2)]
    norms = [name for i in range(1, 6) for name in (f"in{i}", f"res{i}.in1", f"res{i}.in2")]

    def keys(layers):
        return {f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")}

    network = networks.blank("classic")
    assert set(dict(network.named_parameters())) == keys(convolutions + norms)
    assert set(network.style_shapes()) == keys(norms)
    assert sum(parameter.numel() for parameter in network.parameters()) == 1_679_235


def test_grain_is_tiled_from_the_top_left():
    grain = torch.arange(4.0).view(1, 2, 2)
    assert add_grain(torch.zeros(1, 1, 3, 3), grain).tolist() == [
        [[[0, 1, 0], [2, 3, 2], [0, 1, 0]]]
    ]
