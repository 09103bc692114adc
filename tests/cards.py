"""A card of four colour bands, and the means to save it as other programs do."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from styleforge import stylize

COLOURS = np.array([(200, 60, 50), (60, 160, 80), (60, 80, 190), (128, 128, 128)])
TONE_MAPPED = np.array([(202, 70, 61), (70, 165, 89), (70, 89, 193), (135, 135, 135)])
"""The same light, with white at 203 nits, as the signal for a screen with a gamma of 2.4."""

P3, BT2020 = 12, 9
LINEAR, SRGB, PQ, HLG = 8, 13, 16, 18
FROM_BT709 = {
    1: np.eye(3),
    BT2020: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    P3: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}


def card(colours=COLOURS, size=(64, 48)):
    bands = Image.fromarray(np.array([colours], np.uint8))
    return bands.resize(size, Image.Resampling.NEAREST)


def signal(primaries, transfer):
    """Returns the card's colours from 0 to 1, in the colour space with these code points."""
    light = ((COLOURS / 255 + 0.055) / 1.055) ** 2.4 @ np.transpose(FROM_BT709[primaries])
    if transfer == PQ:
        power = (light * 203 / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    if transfer == HLG:
        shown = light * 203 / 1000
        scene = shown * (shown @ [0.2627, 0.6780, 0.0593])[:, None] ** (-0.2 / 1.2)
        bright = 0.17883277 * np.log((12 * scene).clip(1) - 0.28466892) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    powers = {LINEAR: light, 5: light ** (1 / 2.8), 17: (light * 48 / 52.37) ** (1 / 2.6)}
    return powers.get(transfer, 1.055 * light ** (1 / 2.4) - 0.055)


def card_in(primaries, transfer):
    return card((255 * signal(primaries, transfer)).round())


def bands(picture):
    pixels = np.asarray(picture, int)
    return pixels[len(pixels) // 2, pixels.shape[1] // 8 :: pixels.shape[1] // 4, :3]


def read(source, **options):
    source = io.BytesIO(source) if isinstance(source, bytes) else source
    return stylize(source, "kiss", strength=0, backend="torch", device="cpu", **options)


def saved(image, format, **options):
    image.save(data := io.BytesIO(), format, **options)
    return data.getvalue()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_with(image, *chunks, **options):
    data = saved(image, "PNG", **options)
    return data[:33] + b"".join(chunks) + data[33:]


def tiff(pixels, planar=False, deflated=False, **tags):
    """Returns a TIFF of (H, W, C) in the array's own type and byte order. Tags are as t254=1."""
    order = ">" if pixels.dtype.byteorder == ">" else "<"
    height, width, channels = pixels.shape
    strips = [each.tobytes() for each in (np.moveaxis(pixels, 2, 0) if planar else [pixels])]
    strips = [zlib.compress(each) for each in strips] if deflated else strips
    entries = {
        256: [width],
        257: [height],
        258: [8 * pixels.itemsize] * channels,
        259: [8 if deflated else 1],
        262: [2 if channels > 2 else 1],
        273: 8 + np.cumsum([0, *map(len, strips[:-1])]),
        277: [channels],
        278: [height],
        279: list(map(len, strips)),
        284: [2 if planar else 1],
        339: ["uif".index(pixels.dtype.kind) + 1] * channels,
    } | {int(name[1:]): [value] for name, value in tags.items()}
    body, directory = b"".join(strips), b""
    for tag, values in sorted(entries.items()):
        packed = struct.pack(f"{order}{len(values)}I", *values)
        if len(values) > 1:
            packed, body = struct.pack(f"{order}I", 8 + len(body)), body + packed
        directory += struct.pack(f"{order}HHI", tag, 4, len(values)) + packed
    head = (b"MM" if order == ">" else b"II") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return head + body + struct.pack(f"{order}H", len(entries)) + directory + bytes(4)
