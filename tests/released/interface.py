"""Describes the public interface as JSON: `python -m tests.released.interface`.

It uses only public names, so it also runs on a checkout of an earlier release.
"""

import dataclasses
import inspect
import json

import torch
import typer.main

import styleforge
from styleforge.cli import app


def signatures():
    """Maps each exported function and constructor to its (name, kind, default) parameters."""
    found = {}
    for module in (styleforge, styleforge.ops, styleforge.nn):
        for name in module.__all__:
            exported = getattr(module, name)
            if callable(exported) and exported is not styleforge.StyleForgeError:
                found[f"{module.__name__}.{name}"] = _parameters(exported)
    for cls, method in ((styleforge.Style, "save"), (styleforge.Stylizer, "__call__")):
        found[f"styleforge.{cls.__name__}.{method}"] = _parameters(getattr(cls, method))
    return found


def attributes():
    def names(cls):
        every = [*dir(cls), *(field.name for field in dataclasses.fields(cls))]
        return sorted({name for name in every if not name.startswith("_")})

    classes = styleforge.Comparison, styleforge.Style, styleforge.nn.FuseReport
    return {cls.__name__: names(cls) for cls in classes}


def commands(command=None, path="styleforge"):
    """Maps each command to its arguments and flags."""
    command = command or typer.main.get_command(app)
    found = {path: {}}
    for each in command.params:
        facts = [repr(each.default), each.required, each.multiple, getattr(each, "is_flag", False)]
        found[path] |= dict.fromkeys([*each.opts, *each.secondary_opts], facts)
    for name, subcommand in getattr(command, "commands", {}).items():
        found |= commands(subcommand, f"{path} {name}")
    return found


def operator_schemas():
    names = [n for n in torch._C._dispatch_get_all_op_names() if n.startswith("styleforge::")]
    packets = {name: getattr(torch.ops.styleforge, name.split("::")[1]) for name in sorted(names)}
    return {name: str(packet.default._schema) for name, packet in packets.items()}


def endpoints(api_info):
    """Maps each route of a server's `get_api_info()` to its parameters and results, in order."""
    return {
        route: {
            "parameters": [
                [each["parameter_name"], each["parameter_has_default"], each["parameter_default"]]
                for each in endpoint["parameters"]
            ],
            "returns": [each["label"] for each in endpoint["returns"]],
        }
        for route, endpoint in api_info["named_endpoints"].items()
    }


def _parameters(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


if __name__ == "__main__":
    from styleforge.web.server import launch

    interface = {
        "signatures": signatures(),
        "attributes": attributes(),
        "commands": commands(),
        "operators": operator_schemas(),
        "endpoints": endpoints(launch("127.0.0.1").get_api_info()),
    }
    sections = (
        f" {json.dumps(section)}: {{\n"
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(each)}" for name, each in entries.items())
        + "\n }"
        for section, entries in interface.items()
    )
    with open("interface.json", "w") as file:  # noqa: PTH123
        file.write("{\n" + ",\n".join(sections) + "\n}\n")
