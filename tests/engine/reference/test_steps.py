"""The reference steps as torch.compile's contender uses them."""

import pytest
import torch

from styleforge.engine.plan import Plan
from styleforge.engine.reference import steps
from styleforge.engine.reference.stock import Stock
from styleforge.media.pixels import psnr
from styleforge.networks.layers import Filter
from styleforge.runtime.cpu import CPU
from styleforge.styles.store import find_style


def test_the_plan_is_the_network_on_pytorchs_own_instance_norm(batch):
    weights = find_style("kiss").weights("classic")
    plan = Plan(weights.build(), steps.InstanceNormSteps(), torch.float32, CPU)
    painted = plan(batch(50, 33), plan.pack_style(weights.norms))
    assert psnr(painted, Stock(weights.build(), CPU)(batch(50, 33))) > 70


@pytest.mark.slow
def test_torch_compile_can_trace_the_plan_whole(network, batch, monkeypatch):
    monkeypatch.setattr(steps, "unrolled_filter", Filter.stock)  # It would take a minute to trace.
    weights = find_style("kiss").weights(network)
    plan = Plan(weights.build(), steps.ReferenceSteps(), torch.float32, CPU)
    inputs = batch(50, 33), plan.pack_style(weights.norms)
    traced = torch.compile(plan, backend="eager", fullgraph=True, dynamic=False)
    assert torch.equal(traced(*inputs), plan(*inputs))
