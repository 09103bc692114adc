import json
from functools import partial
from xml.etree import ElementTree

import pytest
import torch

from styleforge import StyleForgeError
from styleforge.bench import charts, parity, samples, suite
from styleforge.bench.operator_cases import ONE_OF_EACH
from styleforge.bench.report import markdown
from styleforge.bench.suite import Suite
from styleforge.runtime.devices import choose_device

CPU = torch.device("cpu")
SIZES = [(40, 32), (72, 48)]


def run(measuring):
    assert len(list(measuring)) == len(measuring)
    return json.loads(json.dumps(measuring.results))


def words(svg):
    return list(ElementTree.fromstring(svg).itertext())


def test_without_the_kernels_there_are_only_stock_pytorchs_figures(network, no_compiler):
    results = run(Suite(CPU, network, SIZES, ONE_OF_EACH))
    assert [list(size["contenders"]) for size in results["sizes"]] == [["torch"], ["torch"]]
    assert "operators" not in results
    (layers,) = results["layers_ms"].values()
    assert len(layers) == {"classic": 16, "steady": 17}[network]
    assert set(layers) <= set(words(charts.layers(results)))
    assert {"40×32", "72×48"} <= set(words(charts.by_size(results)))
    assert "PyTorch fp32" in words(charts.contenders(results))
    assert results["why_not_fused"] in markdown(results)


@pytest.mark.slow
def test_only_a_brief_run_goes_on_without_what_does_not_fit(monkeypatch):
    def time_painters(painters, pixels, seconds, real=suite.time_painters):
        if pixels.shape[2] > 50:
            raise StyleForgeError("There is no room.")
        return real(painters, pixels, 0)

    monkeypatch.setattr(suite, "time_painters", time_painters)
    results = run(Suite(CPU, "classic", SIZES, is_brief=True))
    assert results["left_out"] == ["Left out: 72×48. There is no room."]
    assert [size["width"] for size in results["sizes"]] == [40]
    assert "40×32" in words(charts.by_size(results))
    with pytest.raises(StyleForgeError, match="no room"):
        run(Suite(CPU, "classic", SIZES))


@pytest.mark.slow
@pytest.mark.cxx
def test_a_cpu_gets_every_chart_and_table(network, monkeypatch):
    style = suite.bundled_styles()[:1]
    monkeypatch.setattr(parity, "bundled_styles", lambda: style)
    monkeypatch.setattr(samples, "CPU_ODD_SIZES", [(45, 38)])
    monkeypatch.setattr(suite, "time_photos", partial(suite.time_photos, sizes=[(90, 60)]))
    cases = [case._replace(shape=(2, 32, 24, 20)) for case in ONE_OF_EACH]
    results = run(Suite(CPU, network, SIZES[:1], cases, with_big=network == "classic"))
    (size,) = results["sizes"]
    assert list(size["contenders"]) == ["torch", "fuse-fp32", "fused"]
    assert list(results["layers_ms"]) == ["torch", "fused"]
    assert sum(word.endswith("µs fused") for word in words(charts.operators(results))) == 5
    assert "The operators in float32" in (text := markdown(results))
    assert ("| 90×60 |" in text) == (network == "classic")


@pytest.mark.gpu
def test_a_gpu_gets_every_chart(network, path):
    cases = [case._replace(shape=(2, 32, 24, 20)) for case in ONE_OF_EACH]
    results = run(Suite(choose_device(None), network, [(200, 120)], cases, is_brief=True))
    (size,) = results["sizes"]
    assert (results["path"], results["left_out"]) == (path, [])
    assert ("fused-portable" in size["contenders"]) == (path != "portable")
    assert ("fused-mma" in size["contenders"]) == (path == "hopper")
    assert size["contenders"]["fused"]["psnr_db"] >= 45
    assert "Fused kernels" in words(charts.memory(results))
    assert list(results["layers_ms"]) == ["torch", "fused"]
    assert sum(word.endswith("µs fused") for word in words(charts.operators(results))) == 5
