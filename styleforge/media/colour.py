"""Converts stills and video frames to sRGB, from the colour space that their file states.

LittleCMS applies an ICC profile. Primaries and a transfer curve, which files state by the code
points of ITU-T H.273, go through a 3D LUT. So does all HDR, which an ICC profile cannot tone-map.
"""

import contextlib
import functools
import io
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageFilter

Primaries = tuple[float, ...]
"""The CIE x and y of white, red, green and blue."""
Curve = Callable[[np.ndarray], np.ndarray]

UNSPECIFIED, BT709, BT2020 = 2, 1, 9
SRGB_CURVE, PQ, HLG = 13, 16, 18

_D65, _C = (0.3127, 0.3290), (0.310, 0.316)
_P3, _SMPTE_C = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060), (0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
PRIMARIES: dict[int, Primaries] = {
    BT709: (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    4: (*_C, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),  # NTSC of 1953
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),  # PAL
    6: (*_D65, *_SMPTE_C),  # NTSC
    7: (*_D65, *_SMPTE_C),  # SMPTE 240M
    8: (*_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # Film
    BT2020: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    10: (1 / 3, 1 / 3, 1, 0, 0, 1, 0, 0),  # XYZ
    11: (0.314, 0.351, *_P3),  # DCI-P3
    12: (*_D65, *_P3),  # Display P3
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),  # EBU 3213
}
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)

WHITE_NITS, HLG_PEAK_NITS = 203, 1000
"""These are the reference white and the reference display of ITU-R BT.2408."""
KNEE = 0.6
"""The knee is a share of white. Brighter light is compressed into the rest, and not clipped."""
LUT_SIDE = 65

_built_in = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SRGB_PROFILE = _built_in[:24] + b"\x07\xd0\0\1\0\1" + bytes(6) + _built_in[36:]
"""Its date of creation is fixed at 2000, so that equal pictures give equal files."""


class ColourSpace(NamedTuple):
    """The default is sRGB."""

    primaries: Primaries = PRIMARIES[BT709]
    transfer: int = SRGB_CURVE
    gamma: float | None = None
    """The exponent of a power curve, which then stands in for `transfer`."""
    is_full_range: bool = True

    @classmethod
    def of(cls, primaries: int, transfer: int, is_full_range: bool = True) -> "ColourSpace":
        """Takes code points. Like a browser, it shows the curves of SDR video as sRGB's."""
        usual = PRIMARIES[BT2020 if transfer in (PQ, HLG) else BT709]
        curve = transfer if transfer in _TO_LIGHT else SRGB_CURVE
        return cls(PRIMARIES.get(primaries, usual), curve, None, is_full_range)

    @classmethod
    def of_gamma(cls, gamma: float, primaries: Primaries | None) -> "ColourSpace":
        """Takes PNG's gAMA and cHRM. Values near sRGB's mean sRGB, as in older programs."""
        usual = PRIMARIES[BT709]
        is_own = (
            primaries and _spans_colours(primaries) and not np.allclose(primaries, usual, 0, 0.01)
        )
        exponent = 1 / gamma if gamma > 0.1 and abs(2.2 * gamma - 1) > 0.05 else None
        return cls(primaries if primaries and is_own else usual, gamma=exponent)


SRGB = ColourSpace()


def to_srgb(image: Image.Image, stated: ColourSpace | bytes) -> Image.Image:
    """Returns a new RGB or RGBA image, given an 8-bit one and its colour space or ICC profile."""
    alpha = None
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        image = image.convert("LA" if is_grey else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if is_grey else "RGB")
    if isinstance(stated, bytes):
        stated = _hdr_space(stated) or stated
    if isinstance(stated, bytes) and (transform := _icc_transform(stated, image.mode)):
        rgb = transform.apply(image)
    elif isinstance(stated, ColourSpace) and stated != SRGB:
        rgb = (image if image.mode == "RGB" else image.convert("RGB")).filter(_lut(stated))
    else:
        rgb = image.convert("RGB")
    if alpha is not None:
        rgb.putalpha(alpha)
    return rgb


@functools.lru_cache(maxsize=4)
def is_srgb(stated: ColourSpace | bytes) -> bool:
    """Says whether `to_srgb` would change no colour by more than a level."""
    if stated in (SRGB, SRGB_PROFILE):
        return True
    lattice = np.stack(np.meshgrid(*[np.arange(0, 256, 15)] * 3), -1).reshape(1, -1, 3)
    shown = to_srgb(Image.fromarray(lattice.astype(np.uint8)), stated)
    return bool(abs(lattice - np.asarray(shown)).max() <= 1)


@functools.lru_cache(maxsize=4)
def _icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Returns None for our own profile, and for a broken one, which a viewer ignores too."""
    if profile != SRGB_PROFILE:
        with contextlib.suppress(ImageCms.PyCMSError):
            return ImageCms.buildTransform(
                io.BytesIO(profile),
                io.BytesIO(SRGB_PROFILE),
                mode,
                "RGB",
                flags=ImageCms.Flags.NOCACHE,  # The one-pixel cache is not thread-safe.
            )
    return None


@functools.lru_cache(maxsize=4)
def _hdr_space(profile: bytes) -> ColourSpace | None:
    """Recognises an HDR profile by its `cicp` tag, or by its name if it predates ICC 4.4."""
    if tag := re.search(rb"cicp\0{4}(.)([\x10\x12])\0([\0\1])", profile, re.DOTALL):
        return ColourSpace.of(tag[1][0], tag[2][0], bool(tag[3][0]))
    with contextlib.suppress(ImageCms.PyCMSError, ValueError):
        name = ImageCms.getProfileDescription(io.BytesIO(profile))
        if named := re.search(r"(?:2100|2020)(?!.*SDR).*(PQ|HLG)", name):
            return ColourSpace.of(BT2020, PQ if named[1] == "PQ" else HLG)
    return None


@functools.lru_cache(maxsize=4)
def _lut(space: ColourSpace) -> ImageFilter.Color3DLUT:
    blue, green, red = np.meshgrid(*[np.linspace(0, 1, LUT_SIDE)] * 3, indexing="ij")
    signal = np.stack([red, green, blue], -1)
    if not space.is_full_range:
        signal = ((255 * signal - 16) / 219).clip(0, 1)
    light = signal**space.gamma if space.gamma else _TO_LIGHT[space.transfer](signal)
    to_bt709 = np.linalg.inv(_to_cones(PRIMARIES[BT709])) @ _to_cones(space.primaries)
    light = np.einsum("ij,...j->...i", to_bt709, light)
    shown = _tone_map(light) if space.transfer in (PQ, HLG) else _srgb_signal(light)
    return ImageFilter.Color3DLUT(LUT_SIDE, shown.astype("float32"))


def _to_cones(primaries: Primaries) -> np.ndarray:
    """Returns the matrix from linear RGB to Bradford's cone responses, in which white is 1."""
    x, y = np.reshape(primaries, (4, 2)).T
    white, colours = np.split(_BRADFORD @ [x, y, 1 - x - y], [1], axis=1)
    return colours * np.linalg.solve(colours, white).T / white


def _spans_colours(primaries: Primaries) -> bool:
    """Says whether white lies within the triangle of red, green and blue."""
    with contextlib.suppress(ValueError):
        x, y = np.reshape(primaries, (4, 2)).T
        points = np.array([x, y, np.ones(4)])
        return bool((np.linalg.solve(points[:, 1:], points[:, 0]) > 0.01).all())
    return False


def _tone_map(light: np.ndarray) -> np.ndarray:
    """Returns the signal for an SDR screen, whose curve is that of ITU-R BT.1886."""
    light = light.clip(0)
    peak = light.max(-1, keepdims=True).clip(KNEE)
    compressed = 1 - (1 - KNEE) ** 2 / (peak + 1 - 2 * KNEE)
    return (light * compressed / peak) ** (1 / 2.4)


def _srgb_signal(light: np.ndarray) -> np.ndarray:
    """The curve goes on beyond 0 and 1, so that the LUT interpolates first and clips afterwards."""
    size = abs(light)
    signal = np.where(size <= 0.0031308, 12.92 * size, 1.055 * size ** (1 / 2.4) - 0.055)
    return np.sign(light) * signal


def _from_srgb(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _from_pq(signal: np.ndarray) -> np.ndarray:
    root = signal ** (32 / 2523)
    share = ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    return 10_000 / WHITE_NITS * share


def _from_hlg(signal: np.ndarray) -> np.ndarray:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    luminance = (scene * (0.2627, 0.6780, 0.0593)).sum(-1, keepdims=True)
    return HLG_PEAK_NITS / WHITE_NITS * scene * luminance**0.2


_TO_LIGHT: dict[int, Curve] = {
    5: lambda signal: signal**2.8,
    8: lambda signal: signal,
    9: lambda signal: (signal > 0) * 10 ** (2 * (signal - 1)),
    10: lambda signal: (signal > 0) * 10 ** (2.5 * (signal - 1)),
    SRGB_CURVE: _from_srgb,
    PQ: _from_pq,
    17: lambda signal: 52.37 / 48 * signal**2.6,
    HLG: _from_hlg,
}
"""The transfer curves by their code points. Each gives light, in which white is 1."""
