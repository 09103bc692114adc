import pytest
import torch

from styleforge.bench import jobs, report


@pytest.mark.parametrize(
    ("name", "learns_on"),
    [("cpu", "torch"), pytest.param("cuda:0", "fused", marks=pytest.mark.gpu)],
)
def test_both_jobs_are_timed_on_every_backend_and_reported(name, learns_on, short_schedules):
    device = torch.device(name)
    results = {
        "learning": jobs.time_learning(device),
        "folder": jobs.time_folder(device, (32, 24), 3),
    }
    assert set(results["folder"]["rates"]) == {"loop", "torch", learns_on}
    assert list(results["learning"]["first_s"]) == [learns_on]
    facts = {"device": "", "torch": "", "date": "", "sizes": [], "why_not_fused": None}
    text = report.markdown({**facts, "jobs": results})
    assert "3 JPEGs of 32×24" in text
    assert f"`apply --backend {learns_on}`" in text
