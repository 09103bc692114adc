"""Retakes the manual's screenshot of the page. `make screenshot` runs this."""

import io
from pathlib import Path

from PIL import Image

from tools.browser import painted_page

if __name__ == "__main__":
    with painted_page(1440, 860) as page:
        page.wait_for_timeout(2000)  # The pictures fade in.
        shot = Image.open(io.BytesIO(page.screenshot()))
    shot.save(Path(__file__).parents[1] / "assets" / "page.webp", quality=85)
