"""The Your own style tab: refining the style of a picture."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator

from PIL import Image

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.media.picture import Picture
from styleforge.media.reading import read_image
from styleforge.styles.style import Style, as_name
from styleforge.training.fitter import FitOptions, Progress, StyleFitter
from styleforge.training.pretrained import find_learning_network
from styleforge.training.preview import Previewer
from styleforge.web import adding, readouts
from styleforge.web.forms import JobForm, PhotoForm, Upload, find_style
from styleforge.web.hosting import durations
from styleforge.web.hosting.jobs import Work
from styleforge.web.hosting.runner import Runner
from styleforge.web.publishing import publish_preview, url
from styleforge.web.service import Visit


class LearnForm(PhotoForm, JobForm):
    style: Upload
    """The picture's style so far, whose weights for the other network are kept."""
    picture: Upload
    box: adding.Box = adding.WHOLE
    name: str = ""
    taken: tuple[str, ...] = ()
    network: str = networks.DEFAULT
    steps: int


def start(visit: Visit, form: LearnForm) -> Work:
    if form.steps > (most := visit.runner.limits.steps):
        raise StyleForgeError(f"This server refines a style for up to {most} steps.")
    adding.check_room(form.taken)
    return _refine(visit.runner, find_style(visit, form.style), form)


def _refine(runner: Runner, first: Style, form: LearnForm) -> Work:
    yield readouts.progress(0, 1, "Getting ready.")
    name = form.name.strip() or f"{first.name} refined"
    options = FitOptions(
        photos=form.photo_file,
        network=form.network,
        steps=form.steps,
        # With the fused backend, ZeroGPU would first have to compile the backward kernels.
        backend="torch" if runner.borrows else "auto",
        device=runner.device,
        loss_weights=find_learning_network(),
    )
    began, picture = time.perf_counter(), adding.crop(read_image(form.picture.path), form.box)
    fitter = runner.run_here(StyleFitter, picture, as_name(name), options)
    previewer, previews = Previewer(form.photo_file, fitter), []
    needed = durations.learning(fitter.steps, form.network)
    with contextlib.closing(runner.stream(needed, _previewed, fitter, previewer)) as reports:
        for report, image in reports:
            if image:
                previews = [url(publish_preview(Picture.of(image), "refining"))]
            seconds = time.perf_counter() - began
            yield {"status": readouts.learning_progress(report, seconds), "pictures": previews}
    weights = {**first._weights, **report.style._weights}
    refined = dataclasses.replace(first, title=as_name(name), _weights=weights)
    reply = adding.hand_over(refined, name, form.taken)
    made = f"Made {reply['style']['name']} in {seconds:.1f} s. It is in the gallery."
    status = readouts.note(f"{made} {reply.get('renamed', '')}")
    return {**reply, "status": status, "pictures": previews}


def _previewed(
    fitter: StyleFitter, previewer: Previewer
) -> Iterator[tuple[Progress, Image.Image | None]]:
    return ((each, previewer(each)) for each in fitter)
