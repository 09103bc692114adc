"""A Stylizer in other processes."""

import copy
import pickle

import pytest
import torch
from torch.utils.data import DataLoader

from styleforge import Stylizer, import_style, remove_style


def test_a_pickle_needs_none_of_the_styles_files(batch, photo_file, checkpoint, home):
    import_style(checkpoint, name="mine")
    stylizer = Stylizer({photo_file: 2, "mine": 1, "kiss": 1}, boldness=0.2)
    pickled = pickle.dumps(stylizer)
    photo_file.unlink()
    remove_style("mine")
    assert torch.equal(pickle.loads(pickled)(batch(30, 20)), stylizer(batch(30, 20)))


def test_a_copy_keeps_its_arguments(batch, network, backend):
    stylizer = Stylizer("kiss", network=network, backend=backend.name, device=backend.device)
    twin = copy.deepcopy(stylizer)
    assert (twin.network, twin.backend, twin.device) == (network, backend.name, stylizer.device)
    assert torch.equal(twin(batch(30, 20)), stylizer(batch(30, 20)))


class Inverting(Stylizer):
    def __init__(self, white):
        super().__init__("kiss", device="cpu")
        self.white = white

    def __call__(self, pixels):
        return self.white - super().__call__(pixels)


def test_a_subclass_stays_itself(batch):
    twin, pixels = copy.deepcopy(Inverting(255)), batch(30, 20)
    assert torch.equal(twin(pixels), 255 - Stylizer("kiss", device="cpu")(pixels))


def test_bundled_convolutions_do_not_travel():
    assert len(pickle.dumps(Stylizer("kiss"))) < 100_000


@pytest.mark.cxx
def test_an_automatic_backend_is_chosen_where_the_pickle_is_loaded(request):
    pickled = pickle.dumps(Stylizer("kiss", device="cpu"))
    assert pickle.loads(pickled).backend == "fused"
    request.getfixturevalue("no_compiler")
    assert pickle.loads(pickled).backend == "torch"


@pytest.mark.slow
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_data_loaders_workers_paint(start):
    stylizer, batches = Stylizer("kiss", device="cpu"), list(torch.rand(4, 2, 3, 40, 48))
    expected = torch.stack([stylizer(each) for each in batches])
    loader = DataLoader(
        batches,
        None,
        num_workers=2,
        collate_fn=stylizer,
        multiprocessing_context=start,
        timeout=120,
    )
    torch.testing.assert_close(torch.stack(list(loader)), expected, rtol=0, atol=1.01 / 255)
