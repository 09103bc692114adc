"""Builds kernels/cpu into a shared library for this CPU, with the machine's compiler and ninja."""

import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import hash_tree
from styleforge.runtime.threads import cores

FLAGS = ("-std=c++17", "-O2", "-ffp-contract=fast", "-fPIC", "-fvisibility=hidden")
ADVICE = {
    "linux": "install g++ or clang++, as by `sudo apt install g++`",
    "darwin": "run `xcode-select --install`",
}
VECTORS = {
    "__AVX512F__": "AVX-512",
    "__AVX2__": "AVX2",
    "__AVX__": "AVX",
    "__ARM_NEON": "NEON",
    "__SSE2__": "SSE2",
}


class Toolchain(NamedTuple):
    command: tuple[str, ...]
    macros: tuple[str, ...]
    """The predefined macros, which name the compiler's version and every feature of its target."""

    @property
    def vectors(self) -> str:
        defined = {line.split()[1] for line in self.macros}
        return next((name for macro, name in VECTORS.items() if macro in defined), "no vectors")


@functools.cache
def toolchain() -> Toolchain:
    """Finds the compiler, or raises a StyleForgeError that says how to get one."""
    if sys.platform == "win32":
        raise StyleForgeError("The fused kernels do not build on Windows itself; use WSL.")
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    target = _words("STYLEFORGE_CXXFLAGS") or (["-march=native"] if on_x86 else [])
    named = _words("CXX")
    for compiler in [named] if named else [["c++"], ["g++"], ["clang++"]]:
        if found := shutil.which(compiler[0]):
            command = (str(Path(found).absolute()), *compiler[1:], *FLAGS, *target)
            macros = _run([*command, "-dM", "-E", "-x", "c++", os.devnull])
            return Toolchain(command, tuple(sorted(macros.splitlines())))
    missing = f"CXX names {named[0]!r}, which is not there" if named else "there is none"
    raise StyleForgeError(f"The fused CPU kernels need a C++ compiler, and {missing}: {_advice()}.")


def fingerprint() -> str:
    """Returns a hash of everything that the library depends on."""
    return hashlib.sha256(repr((toolchain(), hash_tree(paths.CPU_SOURCES))).encode()).hexdigest()


def build(folder: Path) -> Path:
    """Builds the library in an empty `folder`, and returns its path."""

    def quoted(*words: object) -> str:
        return shlex.join(map(str, words)).replace("$", "$$")

    # The largest source starts first, since it takes longest.
    sources = sorted(paths.CPU_SOURCES.rglob("*.cpp"), key=lambda file: -file.stat().st_size)
    objects = " ".join(f"{file.stem}.o" for file in sources)
    lines = [
        f"cxx = {quoted(*toolchain().command, f'-I{paths.CPU_SOURCES}')}",
        "rule compile\n  command = $cxx -c $source -o $out",
        "rule link\n  command = $cxx -shared $in -o $out",
        *(f"build {file.stem}.o: compile\n  source = {quoted(file)}" for file in sources),
        f"build kernels.so: link {objects}\n",
    ]
    (folder / "build.ninja").write_bytes(os.fsencode("\n".join(lines)))
    _run([_ninja(), "--quiet", f"-j{cores() + 1}", "-C", str(folder)])
    return folder / "kernels.so"


def _ninja() -> str:
    import ninja

    return shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise StyleForgeError(f"Cannot read {variable}: {str(error).lower()}.") from error


def _run(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise StyleForgeError(f"The fused CPU kernels cannot be built: {error}.") from error
    if done.returncode:
        log = (done.stdout + done.stderr).splitlines() or [f"{command[0]} failed"]
        why = next((line for line in log if "error" in line), log[-1]).strip().rstrip(".")
        raise StyleForgeError(
            f"The fused CPU kernels cannot be built ({why}). Check CXX and STYLEFORGE_CXXFLAGS, "
            f"or {_advice()}."
        )
    return done.stdout


def _advice() -> str:
    return ADVICE.get(sys.platform, "install g++ or clang++")
