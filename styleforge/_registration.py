"""Registers the `styleforge::` operators as soon as both this package and torch are imported.

A saved `torch.export` program names them, and `import styleforge` is all that its loader has to do.
That import cannot load torch itself, which would add seconds to the command line's help.
"""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register_operators_with_torch() -> None:
    if "torch" in sys.modules:
        importlib.import_module("styleforge.ops")
    else:
        sys.meta_path.insert(0, _AfterTorch())


class _AfterTorch:
    """An import hook that has torch's own loader import the operators once torch has loaded."""

    _is_searching = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return spec
        load_torch = spec.loader.exec_module

        def load_both(module: ModuleType) -> None:
            load_torch(module)
            # The operators need the runtime, which is only half loaded if it is importing torch.
            if "styleforge.runtime" not in sys.modules:
                importlib.import_module("styleforge.ops")

        spec.loader.exec_module = load_both  # type: ignore[method-assign]
        return spec
