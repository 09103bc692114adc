"""What each entry point loads. Every test starts a fresh interpreter."""

import pytest

import styleforge

COMMAND_LINE = """
import runpy, sys
for arguments in ("--version", "--help", "apply --help", "styles import --help"):
    sys.argv[1:] = arguments.split()
    try:
        runpy.run_module("styleforge", run_name="__main__")
    except SystemExit as stopped:
        assert not stopped.code
print({"torch", "numpy", "PIL", "gradio"} & set(sys.modules))
"""

OPERATORS = """
import sys, styleforge.ops, styleforge.nn
from styleforge import fuse
from styleforge.runtime import compiler, cpu_build
ours = {name.split(".")[1] for name in sys.modules if name.startswith("styleforge.")}
print(*sorted(ours))
print({"gradio", "av", "PIL", "safetensors", "torchvision", "torch._dynamo"} & set(sys.modules))
toolchains = compiler.toolchain.cache_info().misses + cpu_build.toolchain.cache_info().misses
print(sys.modules["torch"].cuda.is_initialized(), toolchains)
"""


def test_help_and_version_need_no_torch(python):
    version, *helps, loaded = python(COMMAND_LINE).splitlines()
    assert version == f"styleforge {styleforge.__version__}"
    assert sum("Usage" in line for line in helps) == 3
    assert loaded == "set()"


def test_the_operators_load_nothing_above_them_and_compile_nothing(python):
    layers = "_registration errors files nn ops paths runtime"
    assert python(OPERATORS).splitlines() == [layers, "set()", "False 0"]


@pytest.mark.parametrize(
    "imports",
    [
        "import styleforge, torch",
        "import torch, styleforge",
        "import styleforge, importlib.util; importlib.util.find_spec('torch'); import torch.nn",
    ],
)
@pytest.mark.slow
def test_importing_the_package_registers_the_operators(python, imports):
    """A saved torch.export program needs them, and its loader calls nothing of ours."""
    printed = python(f"{imports}; print(torch.ops.styleforge.group_norm)")
    assert printed == "styleforge.group_norm"


def test_the_runtime_can_be_the_first_to_import_torch(python):
    assert python("from styleforge.runtime.backends import BACKENDS as b; print(b[0])") == "auto"


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(styleforge, "paint")
    assert set(styleforge.__all__) <= set(dir(styleforge))
