"""`styleforge kernels`"""

import re
import shlex
from typing import Annotated

import typer

from styleforge import networks, paths
from styleforge.cli.common import Device, output, progress_bar
from styleforge.errors import StyleForgeError

app = typer.Typer(help="Say what runs here and why, or compile the kernels ahead of time.")


@app.callback(invoke_without_command=True)
def status(context: typer.Context, device: Device = None) -> None:
    if context.invoked_subcommand:
        return
    import torch

    from styleforge.engine.registry import choose, choose_path
    from styleforge.runtime import cache, cpu_build
    from styleforge.runtime.backends import unavailable_reason
    from styleforge.runtime.devices import (
        architecture,
        choose_device,
        device_name,
        gpu_limits,
        why_not_gpu,
    )
    from styleforge.runtime.dry_run import kernels_of

    chosen = choose_device(device)
    reason = unavailable_reason(chosen)
    facts = {
        "Backend": f"torch. {reason}" if reason else "fused",
        "Device": device_name(chosen),
        **({"GPU": unusable} if chosen.type == "cpu" and (unusable := why_not_gpu()) else {}),
        "PyTorch": torch.__version__,
        "NVRTC": _nvrtc(),
        "Cache": str(paths.kernel_cache()),
    }
    if reason is None and chosen.type == "cpu":
        path, tools = choose_path(chosen), cpu_build.toolchain()
        facts["Path"] = f"{path.name}: {path.summary}, on {tools.vectors}."
        facts["Compiled"] = f"by {shlex.join(tools.command)}"
    elif reason is None:
        (path, why, _), arch, limits = choose(chosen), architecture(chosen), gpu_limits(chosen)
        facts["Path"] = f"{path.name}: {path.summary}."
        facts["Why"] = f"{why[0].upper()}{why[1:]}. STYLEFORGE_PATH chooses another."
        classes = map(networks.network_class, networks.NAMES)
        needed = kernels_of(launch for each in classes for launch in path.launches(each, limits))
        ready = sum(cache.lookup(kernel, arch) is not None for kernel in needed)
        facts["Compiled"] = f"{ready} of the engine's {len(needed)} kernels, for sm_{arch}"
    for name, fact in facts.items():
        output.print(f"{name:9}{fact}", soft_wrap=True)


@app.command()
def build(
    arch: Annotated[
        list[str] | None,
        typer.Option(help="Such as sm_90; may be repeated.", show_default="this machine's GPU"),
    ] = None,
) -> None:
    """Compile the networks' kernels, and a sample of the operators'. --arch needs no GPU."""
    import torch

    from styleforge.pipeline.launches import all_launches
    from styleforge.runtime import cache
    from styleforge.runtime.devices import architecture, choose_device
    from styleforge.runtime.dry_run import kernels_of

    if not arch and not torch.cuda.is_available():
        raise StyleForgeError(
            "There is no usable GPU here, so name an architecture, as in --arch sm_90. "
            "`styleforge kernels` builds those for the CPU."
        )
    archs = [_parse_arch(text) for text in arch] if arch else [architecture(choose_device("cuda"))]
    jobs = [(kernel, each) for each in archs for kernel in kernels_of(all_launches(each))]
    with progress_bar(len(jobs)) as show:
        for done, _ in enumerate(cache.fetch_all(jobs, must_store=True), 1):
            show(done, "kernels")
    names = ", ".join(f"sm_{each}" for each in archs)
    summary = f"{len(jobs)} kernels are ready for {names} in {paths.kernel_cache()}"
    output.print(summary, soft_wrap=True)


def _parse_arch(text: str) -> int:
    from styleforge.runtime import compiler

    match = re.fullmatch(r"(?:sm_)?([0-9]{2,3})", text)
    if match is None:
        raise StyleForgeError(f"An architecture looks like sm_90, not {text!r}.")
    compiler.check_arch(int(match[1]))
    return int(match[1])


def _nvrtc() -> str:
    from styleforge.runtime import compiler

    try:
        tools = compiler.toolchain()
    except StyleForgeError as error:
        return str(error)
    return "{}.{}, for sm_{} to sm_{}".format(*tools.version, min(tools.archs), max(tools.archs))
