"""The CPU's tests again: for narrower vectors than this machine's, and under AddressSanitizer."""

import os
import platform
import subprocess
import sys

import pytest

from styleforge.runtime import cpu_build

pytestmark = [pytest.mark.slow, pytest.mark.cxx]

KERNEL_TESTS = [
    "tests/ops",
    "tests/engine/test_plan.py",
    "tests/engine/cpu",
    "--all",
    "-k",
    "golden or any_shape or any_pipeline or every_activation or any_strides or far_wider "
    "or test_conv or plan_paints or (in_strips and classic)",
]


def run(root, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-s", "-m", "cxx", "--require", "cxx"]
    done = subprocess.run(
        [*command, "-p", "no:cacheprovider", *KERNEL_TESTS],
        cwd=root,
        env=os.environ | environment | {"TEST_FORWARD_ONLY": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[:5000]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="These flags are for x86-64.")
@pytest.mark.parametrize(
    ("flags", "has"), [("-march=haswell", "__AVX512F__"), ("-march=x86-64", "__AVX__")]
)
def test_narrower_vectors(root, flags, has):
    if f"#define {has} 1" not in cpu_build.toolchain().macros:
        pytest.skip("This machine's vectors are no wider.")
    run(root, STYLEFORGE_CXXFLAGS=flags)


@pytest.mark.skipif(sys.platform != "linux", reason="It preloads the sanitizer as Linux does.")
def test_under_address_sanitizer(root):
    compiler = cpu_build.toolchain().command[0]
    # The sanitizer can intercept C++ exceptions only if libstdc++ is preloaded too.
    libraries = [
        subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    target = "-march=native" if platform.machine() == "x86_64" else ""
    run(
        root,
        STYLEFORGE_CXXFLAGS=f"{target} -fsanitize=address -g1",
        LD_PRELOAD=" ".join(libraries),
        ASAN_OPTIONS="malloc_context_size=0:detect_leaks=0:alloc_dealloc_mismatch=0:detect_odr_violation=0",
    )
