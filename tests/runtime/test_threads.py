import pytest

from styleforge.runtime import cgroups, threads


@pytest.fixture
def container(tmp_path, monkeypatch):
    """container(memberships, files): the control groups of a process that sees 16 cores."""
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cgroups, "folders", cgroups.folders.__wrapped__)
    monkeypatch.setattr(threads, "quota", threads.quota.__wrapped__)
    monkeypatch.setattr(threads, "_visible_cores", lambda: 16)
    monkeypatch.delenv("CPU_CORES", raising=False)

    def build(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return build


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "500000 100000"}, 3),
        ("3:cpu,cpuacct:/docker/x", {"cpu/cpu.cfs_quota_us": 400, "cpu/cpu.cfs_period_us": 100}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 16),
    ],
)
def test_a_containers_quota_counts(container, memberships, files, cores):
    container(memberships, files)
    assert threads.cores() == cores


@pytest.mark.slow
@pytest.mark.skipif(threads.cores() < 2, reason="This needs two cores.")
def test_torch_keeps_to_a_spaces_cores_until_it_is_told_otherwise(python):
    code = """
import os; os.environ.pop("OMP_NUM_THREADS", None)
import styleforge, torch
print(torch.get_num_threads())
torch.set_num_threads(2)
styleforge.Stylizer("kiss", backend="torch")
print(torch.get_num_threads())
"""
    assert python(code, CPU_CORES="1").split() == ["1", "2"]
