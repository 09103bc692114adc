import functools

import pytest
import torch

from styleforge.training.compiling import compilable, compiling


@pytest.mark.slow
def test_a_marked_function_is_compiled_only_while_a_run_asks(monkeypatch):
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="eager"))
    is_compiled = compilable(lambda x: x + torch.compiler.is_compiling())
    seen = [is_compiled(torch.zeros(()))]
    for is_on in (True, False):
        with compiling(is_on):
            seen.append(is_compiled(torch.zeros(())))
    assert [*seen, is_compiled(torch.zeros(()))] == [0, 1, 0, 0]
