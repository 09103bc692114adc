"""`styleforge serve`"""

from typing import Annotated

import typer

from styleforge.cli.common import Device


def serve(
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, show_default="the first free one from 7860")
    ] = None,
    device: Device = None,
    public: Annotated[
        bool, typer.Option("--public", help="Take the tighter limits of a server for strangers.")
    ] = False,
) -> None:
    """Start the web app."""
    from styleforge.web.server import launch, serve_until_interrupted

    serve_until_interrupted(launch(host, port, device, public))
