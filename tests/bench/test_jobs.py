import torch

from styleforge.bench import jobs, report


def test_both_jobs_are_timed_on_every_backend_and_reported(backend, short_lessons):
    device = torch.device(backend.device, 0) if backend.name == "fused" else torch.device("cpu")
    results = {
        "learning": jobs.time_learning(device),
        "folder": jobs.time_folder(device, (32, 24), 3),
    }
    assert set(results["folder"]["rates"]) == {"loop", "torch", backend.name}
    assert list(results["learning"]["first_s"]) == [backend.name]
    facts = {"device": "", "torch": "", "date": "", "sizes": [], "why_not_fused": None}
    text = report.markdown({**facts, "jobs": results})
    assert "3 JPEGs of 32×24" in text
    assert f"`apply --backend {backend.name}`" in text
