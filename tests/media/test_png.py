import base64
import io
import shutil
import subprocess

import numpy as np
import pytest
import torch
from PIL import Image

from styleforge import paths, stylize
from styleforge.media import png, resampling
from styleforge.media.picture import Picture
from styleforge.media.writing import encode_image

SHAPES = [(1, 1, 3), (1, 70, 4), (70, 1, 3), (301, 333, 3), (301, 333, 4)]


def noise(shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def encoded(pixels):
    return encode_image(Picture(pixels, pixels.shape[2] == 4, {"dpi": (300, 300)}), "a.png")


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0, 0.4])
def test_pillow_reads_every_pixel(device, shape, share, monkeypatch):
    monkeypatch.setattr(png, "STRIP_BYTES", 10_000)
    monkeypatch.setattr(png, "_share_for_zlib", lambda rows: share)
    monkeypatch.setattr(resampling, "CPU_BAND", 20_000)
    pixels = noise(shape)
    assert np.array_equal(Image.open(io.BytesIO(encoded(pixels.to(device)))), pixels)


@pytest.mark.skipif(not shutil.which("pngcheck"), reason="This needs pngcheck.")
@pytest.mark.parametrize("shape", SHAPES)
def test_pngcheck_finds_no_fault(shape, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(noise(shape)))
    done = subprocess.run(["pngcheck", "a.png"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("OK"), done.stdout


@pytest.mark.browser
@pytest.mark.parametrize("channels", [3, 4])
def test_chromium_reads_every_pixel(browser, channels):
    pixels = noise((301, 333, channels))
    pixels[::2, :, 3:] = 255
    page = browser.new_page()
    shown = page.evaluate(
        """async (data) => {
          const file = new Blob([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))]);
          const image = await createImageBitmap(file, { colorSpaceConversion: "none" });
          const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
          context.drawImage(image, 0, 0);
          return context.getImageData(0, 0, image.width, image.height).data.join(" ");
        }""",
        base64.b64encode(encoded(pixels)).decode(),
    )
    page.close()
    shown = np.array(shown.split(), int).reshape(301, 333, 4)[..., :channels]
    # A canvas premultiplies, so it keeps the colours exactly only where they are opaque.
    assert np.array_equal(shown[::2], pixels[::2])
    assert np.array_equal(shown[..., 3:], pixels[..., 3:])


@pytest.mark.parametrize("controls", [{}, {"keep_colors": True}, {"stroke": 3}, {"strength": 0}])
def test_the_file_is_within_5_percent_of_pillows(controls):
    painting = stylize(paths.PHOTOS / "astronaut.jpg", "starry-night", max_side=512, **controls)
    painting.save(file := io.BytesIO(), "PNG", compress_level=1)
    assert len(encode_image(painting, "a.png")) <= 1.05 * file.tell()
