"""Programs that were written against commit ed5c24c keep working.

interface.json and fused-model.pt were made by that commit, and must never be made again. The
interface may grow, but only by what an old caller can leave out.
"""

import json
import re
from pathlib import Path

import pytest
import torch

from styleforge import nn
from tests.released import interface

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_bytes())


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_signatures(name):
    released, current = RELEASED["signatures"][name], interface.signatures()[name]
    assert [each for each in current if each in released] == released
    added = [each for each in current if each not in released]
    assert all(kind == "KEYWORD_ONLY" and default is not None for _, kind, default in added)


def test_attributes():
    current = interface.attributes()
    assert all(set(names) <= set(current[cls]) for cls, names in RELEASED["attributes"].items())


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_flags(command):
    released, current = RELEASED["commands"][command], interface.commands()[command]
    assert {flag: current[flag] for flag in released} == released
    assert not any(required for flag, (_, required, *_) in current.items() if flag not in released)


@pytest.mark.parametrize("name", RELEASED["operators"])
def test_operator_schemas(name):
    """The released text stands unchanged, but for further arguments with defaults at its end."""
    head, _, results = RELEASED["operators"][name].partition(") -> ")
    pattern = rf"{re.escape(head)}(, \S+ \w+=[^,]+)*\) -> {re.escape(results)}"
    assert re.fullmatch(pattern, interface.operator_schemas()[name])


def test_routes():
    from styleforge.web import live_feed
    from styleforge.web.hosting.runner import Runner
    from styleforge.web.page import build_page

    current = interface.endpoints(build_page(Runner(torch.device("cpu"))).get_api_info())
    for route, released in RELEASED["endpoints"].items():
        parameters, count = current[route]["parameters"], len(released["parameters"])
        # `style` has become optional, since `style_image` can take its place.
        expected = [["style", True, None] if p[0] == "style" else p for p in released["parameters"]]
        assert parameters[:count] == expected
        assert all(has_default for _, has_default, _ in parameters[count:])
        assert current[route]["returns"] == released["returns"]
    assert live_feed.route().path == "/live/{token}"


def test_a_pickled_fused_model(backend):
    file = Path(__file__).with_name("fused-model.pt")
    saved = torch.load(file, backend.device, weights_only=False)
    model = saved["model"]
    assert str(nn.fuse_report(model)) == saved["report"]
    for module in model.modules():
        if hasattr(module, "backend"):
            module.backend = backend.name
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=False):
        torch.testing.assert_close(model(saved["x"]), saved["y"], rtol=1e-4, atol=1e-4)
