import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest

from styleforge import StyleForgeError, paths
from styleforge.runtime import cache, compiler

pytestmark = pytest.mark.nvrtc


def entries():
    return [file for file in paths.kernel_cache().rglob("*") if file.is_file()]


def test_a_kernel_is_compiled_once(kernel, monkeypatch):
    binary = cache.fetch(kernel, 90)
    monkeypatch.delattr(compiler, "compile_kernel")
    assert cache.fetch(kernel, 90) == binary


def test_whatever_changes_the_code_misses(kernel):
    cache.fetch(kernel, 90)
    assert cache.lookup(kernel, 80) is None
    assert cache.lookup(dataclasses.replace(kernel, name="fill<double>"), 90) is None
    assert cache.lookup(dataclasses.replace(kernel, defines=("A=1",)), 90) is None
    (paths.CUDA_SOURCES / "step.cuh").write_text("constexpr int kStep = 2;")
    compiler.hash_tree.cache_clear()  # as in a new process
    assert cache.lookup(kernel, 90) is None


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-99], lambda data: data[:99] + b"?" + data[100:]]
)
def test_a_damaged_entry_is_replaced(kernel, damage):
    binary = cache.fetch(kernel, 90)
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.lookup(kernel, 90) is None
    assert cache.fetch(kernel, 90) == binary == cache.lookup(kernel, 90)


def test_an_unwritable_cache_warns_once_and_goes_on(kernel, caplog):
    paths.kernel_cache().write_text("A file in the folder's place stops even root.")
    assert cache.fetch(kernel, 90) == cache.fetch(kernel, 90) == compiler.compile_kernel(kernel, 90)
    assert caplog.text.count("set STYLEFORGE_CACHE") == 1
    with pytest.raises(StyleForgeError, match="Cannot write"):
        cache.fetch(kernel, 90, must_store=True)


@pytest.mark.slow
def test_racing_processes_all_get_a_whole_kernel(kernel, python):
    code = f"""
from pathlib import Path
from styleforge import paths
from styleforge.runtime.cache import Kernel, _entry, fetch
paths.CUDA_SOURCES, sizes = Path({str(paths.CUDA_SOURCES)!r}), set()
for _ in range(10):
    _entry({kernel!r}, 90).unlink(missing_ok=True)
    sizes |= {{len(fetch({kernel!r}, 90, must_store=True).cubin) for _ in range(20)}}
print(*sizes)
"""
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(python, [code] * 3)) == {str(len(cache.lookup(kernel, 90).cubin))}
    assert len(entries()) == 1
