"""`styleforge styles`"""

from rich.table import Table

from styleforge.cli.common import output
from styleforge.styles.store import list_styles


def styles() -> None:
    """List the styles."""
    table = Table("Name", "Painting", "Artist", box=None, pad_edge=False)
    for style in list_styles():
        table.add_row(style.name, style.title, style.artist)
    output.print(table)
