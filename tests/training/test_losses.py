import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from styleforge.training.features import Vgg16
from styleforge.training.losses import loss_class
from styleforge.training.pretrained import load_loss_network
from styleforge.training.recipes import STYLE_TERMS, LossWeights

pytestmark = pytest.mark.usefixtures("small_banks")

SIDE = 56


@pytest.fixture
def pictures(batch):
    """Returns a photo, and two paintings: red stripes and blue checks."""
    stripes = (torch.arange(SIDE) // 4 % 2).expand(1, 1, SIDE, SIDE)
    red, blue = torch.tensor([[0.9, 0.2, 0.1], [0.1, 0.3, 0.9]]).view(2, 3, 1, 1)
    return batch(SIDE, SIDE).permute(0, 3, 1, 2) / 255, stripes * red, (stripes ^ stripes.mT) * blue


@pytest.fixture
def terms(pictures, vgg_file):
    photo, *paintings = pictures

    def measure(painted, styles=(0,), boldness=1.0, weights=(), file=vgg_file):
        torch.manual_seed(0)
        network = load_loss_network(file, Vgg16)
        loss = loss_class(network)(network, paintings, [LossWeights(**dict(weights))] * 2, SIDE)
        painted, photos = (each.expand(len(styles), -1, -1, -1) for each in (painted, photo))
        return loss.terms(
            painted, photos, torch.tensor(styles), torch.full([len(styles)], boldness)
        )

    return measure


@pytest.mark.parametrize("on_vgg", [True, False])
def test_each_sample_is_compared_with_its_own_painting(terms, pictures, vgg_file, on_vgg):
    own, other = terms(pictures[1], styles=(0, 1), file=vgg_file if on_vgg else None)
    assert (own[:2] < other[:2] / 2).all()


def test_the_photo_itself_costs_only_style(terms, pictures):
    (table,) = terms(pictures[0])
    assert (table[:STYLE_TERMS] > 0).all()
    assert table[STYLE_TERMS:].abs().max() < 1e-6


def test_boldness_trades_the_subject_for_the_style(terms, pictures):
    halfway = (pictures[0] + pictures[1]) / 2
    gentle, bold = (LossWeights(*terms(halfway, boldness=end)[0]) for end in (0.0, 1.0))
    assert all(getattr(gentle, key) < getattr(bold, key) for key in ("style", "patches"))
    assert all(getattr(gentle, key) > getattr(bold, key) for key in ("content", "light", "colour"))


def test_a_recipes_weight_scales_its_terms_alone(terms, pictures):
    usual, changed = (terms(pictures[2], weights=each)[0] for each in ({}, {"content": 0.2}))
    factors = torch.tensor([2 if key == "content" else 1 for key in LossWeights._fields])
    torch.testing.assert_close(changed, usual * factors)


def test_coloured_speckle_costs_and_grey_grain_does_not(terms):
    noise = 0.1 * torch.randn(1, 3, SIDE, SIDE)
    coloured, grey, blurred = (
        LossWeights(*terms(0.5 + each)[0]).detail
        for each in (noise, noise[:, :1].expand_as(noise), F.avg_pool2d(noise, 5, 1, 2))
    )
    assert grey < 1e-6
    assert blurred < coloured / 5


def test_the_gentle_end_holds_skin_to_its_colour_more_than_a_sky(pictures, vgg_file):
    network = load_loss_network(vgg_file, Vgg16)
    loss = loss_class(network)(network, pictures[1:], [LossWeights()] * 2, SIDE)
    skin_and_sky = torch.tensor([[0.8, 0.64, 0.55], [0.4, 0.6, 0.9]]).view(2, 3, 1, 1)
    photos = skin_and_sky.expand(-1, -1, SIDE, SIDE)
    greener = photos + torch.tensor([-0.05, 0.05, 0]).view(3, 1, 1)
    skin, sky = loss.terms(greener, photos, torch.tensor([0, 0]), torch.zeros(2))
    assert LossWeights(*skin).colour > 0.1 > 100 * LossWeights(*sky).colour


def test_calm_costs_marks_where_the_photo_is_flat_and_not_elsewhere(pictures, vgg_file):
    network = load_loss_network(vgg_file, Vgg16)
    loss = loss_class(network)(network, pictures[1:2], [LossWeights(calm=5)], SIDE)
    photos = torch.cat([torch.full_like(pictures[0], 0.5), pictures[2]])
    marked = photos + 0.2 * pictures[1]
    sky, busy = loss.terms(marked, photos, torch.tensor([0, 0]), torch.ones(2))
    assert LossWeights(*sky).calm > 0.1 > 100 * LossWeights(*busy).calm


def test_a_flat_painting_gives_finite_gradients(pictures, vgg_file):
    network = load_loss_network(vgg_file, Vgg16)
    loss = loss_class(network)(network, [torch.zeros_like(pictures[0])], [LossWeights()], SIDE)
    painted = torch.zeros_like(pictures[0], requires_grad=True)
    loss.terms(painted, pictures[0], torch.tensor([0]), torch.ones(1)).sum().backward()
    assert painted.grad.isfinite().all()


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names.add(operator.overloadpacket.__name__)
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("on_vgg", [True, False])
def test_a_step_never_waits_for_the_device(pictures, vgg_file, on_vgg):
    """Reading a value back, or uploading a constant, would break the capture of a CUDA graph."""
    photo, *paintings = pictures
    network = load_loss_network(vgg_file if on_vgg else None, Vgg16)
    loss = loss_class(network)(network, paintings, [LossWeights()] * 2, SIDE)
    painted, styles = photo.clone().requires_grad_(), torch.tensor([1])
    with Operators() as seen:
        loss.terms(painted, photo, styles, torch.ones(1)).sum().backward()
    assert "convolution_backward" in seen.names
    assert not seen.names & {"_local_scalar_dense", "nonzero", "lift_fresh"}
