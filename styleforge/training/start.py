"""Chooses the weights from which a run goes on, in a folder of trained models."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mode

from styleforge.errors import StyleForgeError
from styleforge.styles.blend import mix
from styleforge.styles.store import style_files
from styleforge.styles.style import Dial, Style, read_style


def starting_dials(folder: Path, names: Sequence[str], network: str) -> list[Dial]:
    """Returns weights for each name, on the convolutions of the first that the folder has.

    If the folder has none of the names, the convolutions are those that most of its styles share.
    A name with no style on those convolutions gets the mean of the styles that are on them.
    """
    styles = {file.stem: read_style(file) for file in style_files(folder)}
    styles = {name: style for name, style in styles.items() if network in style.networks}
    if not styles:
        raise StyleForgeError(f"There are no styles on {network} to start from in {folder}.")
    convolutions = {name: style.weights(network).convolutions for name, style in styles.items()}
    named = (convolutions[name] for name in names if name in styles)
    shared = next(named, mode(convolutions.values()))
    usable = {name: style for name, style in styles.items() if convolutions[name] == shared}

    def mean(chosen: Sequence[Style]) -> Dial:
        ends = (mix([(s.weights(network, boldness=end), 1) for s in chosen]) for end in (0, 1))
        return Dial(shared, *(weights.norms for weights, _ in ends))

    return [mean([usable[name]] if name in usable else [*usable.values()]) for name in names]
