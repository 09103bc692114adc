"""Makes the gallery's small copies of the paintings: `python -m tools.paintings FOLDER...`.

Each style's `painting` in models/styles.json is taken from the first folder that has it. A style
whose painting is in none of them keeps the copy that it has.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from styleforge import paths
from styleforge.media.reading import read_image
from styleforge.training.recipes import read_recipes

SIDE, QUALITY = 480, 60


def copy_paintings(folders: Sequence[Path]) -> list[str]:
    """Writes the copies, deletes those of unlisted styles, and returns the paintings it lacks."""
    paintings = {
        paths.painting(each.name): each.painting for each in read_recipes(paths.STYLE_LIST)
    }
    for copy, name in paintings.items():
        if sources := [folder / name for folder in folders if (folder / name).is_file()]:
            read_image(sources[0], SIDE).save(copy, quality=QUALITY, method=6)
    for unlisted in set(paths.PAINTINGS.glob("*.webp")) - paintings.keys():
        unlisted.unlink()
    return [name for copy, name in paintings.items() if not copy.exists()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    folders = parser.parse_args().folders
    if absent := [str(each) for each in folders if not each.is_dir()]:
        parser.error(f"there is no folder {', '.join(absent)}")
    if missing := copy_paintings(folders):
        parser.error(f"none of the folders has {', '.join(missing)}")
