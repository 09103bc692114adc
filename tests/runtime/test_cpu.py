"""Building and caching the CPU's kernels. A source of one line stands in for them."""

import ctypes
import shlex

import pytest
import torch

from styleforge import StyleForgeError, Stylizer, paths
from styleforge.files import hash_tree
from styleforge.runtime import backends, cpu, cpu_build, host_pool

pytestmark = pytest.mark.cxx

ANSWER = 'extern "C" __attribute__((visibility("default"))) int answer() { return 42; }'


@pytest.fixture
def source(tmp_path, monkeypatch, fresh_toolchain):
    folder = tmp_path / "it's $HOME: é"
    folder.mkdir()
    monkeypatch.setattr(paths, "CPU_SOURCES", folder)
    monkeypatch.setenv("STYLEFORGE_CACHE", str(folder.with_name("cache; $x")))
    (folder / "answer.cpp").write_text(ANSWER)
    return folder / "answer.cpp"


def loaded():
    for each in (cpu.library, cpu_build.toolchain, hash_tree):
        each.cache_clear()
    return cpu.library()


def test_it_is_built_once(source, monkeypatch):
    assert loaded().answer() == 42
    monkeypatch.setattr(cpu_build, "build", None)
    assert loaded().answer() == 42


def test_the_sources_and_the_targets_features_are_in_the_key(source, monkeypatch):
    loaded()
    source.write_text(ANSWER.replace("42", "7"))
    assert loaded().answer() == 7
    command, macros = cpu_build.toolchain()
    other_cpu = cpu_build.Toolchain(command, (*macros, "#define __AVX1024__ 1"))
    with monkeypatch.context() as patch:
        patch.setattr(cpu_build, "toolchain", lambda: other_cpu)
        assert cpu.cached() is None


def test_a_damaged_library_is_built_again(source):
    loaded()
    entry = cpu.cached()
    half = entry.read_bytes()[:2000]
    entry.unlink()  # the loaded one is mapped
    entry.write_bytes(half)
    assert cpu.cached() is None
    loaded()
    assert ctypes.CDLL(str(cpu.cached())).answer() == 42


def test_an_unwritable_cache_is_only_a_warning(source, monkeypatch, caplog):
    monkeypatch.setenv("STYLEFORGE_CACHE", str(source / "below a file"))
    assert loaded().answer() == 42
    assert "set STYLEFORGE_CACHE" in caplog.text


def test_a_failed_build_is_a_reason_in_one_line(source):
    source.write_text("#error too cold")
    reason = backends.unavailable_reason(cpu.CPU)
    assert "too cold" in reason
    assert "\n" not in reason


@pytest.mark.parametrize("flags", ["-mno-such-feature", "'unclosed"])
def test_bad_flags_are_named(source, monkeypatch, flags):
    monkeypatch.setenv("STYLEFORGE_CXXFLAGS", flags)
    assert "STYLEFORGE_CXXFLAGS" in backends.unavailable_reason(cpu.CPU)


def test_cxx_may_have_arguments(source, monkeypatch):
    monkeypatch.setenv("CXX", shlex.join([cpu_build.toolchain().command[0], "-DFOUND=5"]))
    source.write_text(ANSWER.replace("42", "FOUND"))
    assert loaded().answer() == 5


def test_with_no_compiler_auto_is_stock_and_says_how_to_get_one(
    fresh_toolchain, monkeypatch, caplog, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    assert Stylizer("kiss", device="cpu").backend == "torch"
    assert "need a C++ compiler, and there is none: " in caplog.text
    with pytest.raises(StyleForgeError, match="install"):
        Stylizer("kiss", backend="fused", device="cpu")


def test_the_stock_backend_builds_nothing(source, batch):
    Stylizer("kiss", backend="torch", device="cpu")(batch(9, 9))
    assert cpu.cached() is None


def test_another_device_gets_a_reason():
    assert backends.unavailable_reason(torch.device("mps")).endswith("and the device is mps.")


def test_a_map_is_reused_only_once_every_view_of_it_is_gone():
    host_pool.release()
    first = host_pool.empty(3, 1001)
    address, view = first.data_ptr(), first[1:]
    assert address % host_pool.LINE_BYTES == 0
    del first
    other = host_pool.empty(3, 1001)
    assert other.data_ptr() != address
    del view
    assert host_pool.empty(1001, 3).data_ptr() == address


def test_idle_maps_are_bounded(monkeypatch):
    monkeypatch.setattr(host_pool, "MAX_IDLE_BYTES", 10_000)
    for size in (*range(500, 520), 9000):
        host_pool.empty(size)
    assert 8000 < sum(block.size for block in host_pool._idle.values()) <= 10_000
