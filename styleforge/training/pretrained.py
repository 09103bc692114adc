"""Finds a loss network's weights: in the user's file, in a cache, or on the Hugging Face hub."""

import json
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import safetensors.torch
import torch

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import write_atomically
from styleforge.training.features import LOSS_NETWORKS, LossNetwork, ResNet18, Vgg16

log = logging.getLogger(__name__)

HUB_FILE = "model.safetensors"


def load_loss_network(file: Path | None, default: type[LossNetwork]) -> LossNetwork:
    """Loads whichever network a safetensors file holds. Without a file it looks for `default`."""
    file = file or find_loss_network(default)
    kinds = " or a ".join(LOSS_NETWORKS)
    wrong = StyleForgeError(f"{file} is not a {kinds} in safetensors format.")
    try:
        with safetensors.safe_open(file, "pt") as stored:
            for network in map(_blank, LOSS_NETWORKS.values()):
                wanted = network.state_dict()
                if wanted.keys() <= {*stored.keys()}:
                    state = {key: stored.get_tensor(key).to(t.dtype) for key, t in wanted.items()}
                    network.load_state_dict(state, assign=True)
                    return network.to(memory_format=torch.channels_last)
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise wrong from error
    raise wrong


def find_loss_network(kind: type[LossNetwork]) -> Path:
    """Returns the path of the user's own copy, or a cached one, or else a download."""
    if own := os.environ.get("STYLEFORGE_LOSS_NETWORK"):
        return Path(own)
    import huggingface_hub as hub

    if isinstance(whole := hub.try_to_load_from_cache(kind.hub_model, HUB_FILE), str):
        return Path(whole)
    layers = paths.kernel_cache() / f"{kind.name}.safetensors"
    if not layers.is_file():
        write_atomically(layers, _download(kind))
    return layers


def find_learning_network() -> Path:
    """Returns VGG-16's path. Offline, the ResNet-18 that the first release fetched will also do."""
    import huggingface_hub as hub

    try:
        return find_loss_network(Vgg16)
    except StyleForgeError:
        if not isinstance(earlier := hub.try_to_load_from_cache(ResNet18.hub_model, HUB_FILE), str):
            raise
    log.warning("VGG-16 cannot be downloaded, so the ResNet-18 on this machine is used.")
    return Path(earlier)


def _download(kind: type[LossNetwork]) -> bytes:
    """Fetches only the layers that the loss runs, which for VGG-16 are 21 MB of 553."""
    import huggingface_hub as hub

    try:
        # This fails at once when offline, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(kind.hub_model, HUB_FILE))
        with hub.HfFileSystem().open(f"{kind.hub_model}/{HUB_FILE}", cache_type="none") as file:
            return extract_tensors(file, _blank(kind).state_dict())
    except Exception as error:  # The hub or its HTTP library may raise.
        raise StyleForgeError(
            f"Cannot download the loss network {kind.hub_model} (needed once); go online, or "
            f"name a copy of its {HUB_FILE} with --loss-network or STYLEFORGE_LOSS_NETWORK."
        ) from error


def extract_tensors(file: BinaryIO, names: Iterable[str]) -> bytes:
    """Returns a safetensors file with some of `file`'s tensors, and reads none of the others."""
    length = int.from_bytes(file.read(8), "little")
    entries, kept, data = json.loads(file.read(length)), {}, bytearray()
    for name in names:
        start, end = entries[name]["data_offsets"]
        kept[name] = entries[name] | {"data_offsets": [len(data), len(data) + end - start]}
        file.seek(8 + length + start)
        data += file.read(end - start)
    header = json.dumps(kept).encode()
    # Loading checks that the download is whole, and saving aligns the tensors.
    return safetensors.torch.save(
        safetensors.torch.load(len(header).to_bytes(8, "little") + header + data)
    )


def _blank(kind: type[LossNetwork]) -> LossNetwork:
    # Initialising weights would take time, and would advance the random generator.
    with torch.device("meta"):
        return kind()
