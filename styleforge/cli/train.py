"""`styleforge train`"""

from pathlib import Path
from typing import Annotated

import typer

from styleforge.cli.common import NETWORKS, Device, LossNetwork, progress_bar, say
from styleforge.cli.completion import network_names
from styleforge.errors import StyleForgeError
from styleforge.files import refuse_dash, remove_stale_parts
from styleforge.training.settings import MAX_CROP, Settings

_DEFAULT = Settings()


def train(
    photos: Annotated[Path, typer.Option(help="A folder of photos of anything.")],
    paintings: Annotated[
        Path,
        typer.Option(
            help="A folder of paintings: one for each style, or any number for the encoder."
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="A folder for the run and its results.")],
    steps: Annotated[int, typer.Option(min=1)] = _DEFAULT.steps,
    batch: Annotated[int, typer.Option(min=1)] = _DEFAULT.batch,
    crop: Annotated[
        int, typer.Option(min=48, max=MAX_CROP, help="The side of a training sample.")
    ] = _DEFAULT.crop,
    seed: Annotated[int, typer.Option(min=0, max=2**32)] = _DEFAULT.seed,
    recipes: Annotated[
        Path | None, typer.Option(help="Settings for each painting, in place of the bundled ones.")
    ] = None,
    network: Annotated[
        str, typer.Option(help=f"{NETWORKS}.", autocompletion=network_names)
    ] = _DEFAULT.network,
    loss_network: LossNetwork = None,
    device: Device = None,
    start: Annotated[
        Path | None, typer.Option(help="Go on from the models in this folder, not from scratch.")
    ] = None,
    encoder: Annotated[
        bool, typer.Option("--encoder", help="Train the encoder that makes a style of any picture.")
    ] = False,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Keep the convolutions of --start as they are.")
    ] = False,
    compile: Annotated[
        bool, typer.Option("--compile", help="Run the step under torch.compile, for a long run.")
    ] = False,
) -> None:
    """Train a network and one style per painting. The same command resumes a stopped run."""
    from styleforge.runtime.devices import choose_device, device_name
    from styleforge.training.checkpoint import bundled_recipes
    from styleforge.training.encoder import EncoderRun
    from styleforge.training.gallery import GalleryRun
    from styleforge.training.recipes import read_recipes, recipes_for
    from styleforge.training.run import Folders, Run

    refuse_dash(out)
    remove_stale_parts(out)
    chosen = choose_device(device)
    folders = Folders(photos, paintings, out, start)
    settings = Settings(steps, batch, crop, seed, network, freeze, compile)
    run: Run
    if encoder:
        if recipes:
            raise StyleForgeError("The encoder takes no recipes; leave out --recipes.")
        run, subject = EncoderRun(folders, loss_network, settings, chosen), "the encoder"
    else:
        if recipes:
            styles = recipes_for(paintings, read_recipes(recipes), expect_all=True)
        else:
            styles = bundled_recipes(paintings, out)
        run = GalleryRun(folders, styles, loss_network, settings, chosen)
        subject = ", ".join(recipe.name for recipe in styles)
    say(f"Training {subject} with {run.loss_network.name} on {device_name(chosen)}.")
    if run.done:
        say(f"Resuming at step {run.done} of {steps}.")
    with progress_bar(steps, run.done) as show:
        try:
            for step, loss in run.train():
                show(step, f"loss {loss:.3f}")
        except KeyboardInterrupt:
            run.checkpoint()
            say(f"Stopped at step {run.done}; the same command resumes.")
            raise
    folder = run.export()
    if encoder:
        say(f"Saved the encoder in {folder}; name that folder in STYLEFORGE_ENCODER to use it.")
    else:
        say(f"Saved the styles in {folder}; give one to `styleforge apply` as -s.")
