import pytest
import torch

from styleforge.bench.operator_cases import CASES
from styleforge.bench.operators import time_case
from styleforge.bench.report import markdown

EACH_KIND = {case.operator: case._replace(shape=(2, 32, 24, 20)) for case in CASES}


@pytest.mark.parametrize("name", EACH_KIND)
def test_every_input_of_a_case_gets_a_gradient_in_the_layout_asked_for(name):
    call = EACH_KIND[name].call(True, torch.device("cpu"))
    inputs = [each.float().requires_grad_() for each in call.inputs]
    y = call.stock(*inputs)
    assert inputs[0].is_contiguous(memory_format=torch.channels_last)
    assert all(each.any() for each in torch.autograd.grad(y, inputs, torch.randn_like(y)))


@pytest.mark.gpu
@pytest.mark.parametrize("name", EACH_KIND)
def test_both_sides_do_the_same_work_and_are_reported(name):
    rows = [time_case(EACH_KIND[name], each, torch.device("cuda", 0), False) for each in (0, 1)]
    assert all(row["psnr_db"] > 60 for row in rows)
    results = dict.fromkeys(("device", "torch", "date", "why_not_fused", "sizes"))
    forward = [{name: us["median"] for name, us in row["forward_us"].items()} for row in rows]
    assert " / ".join(f"{us['fused'] / us['copy']:.2f}" for us in forward) in markdown(
        results | {"operators": rows}
    )
