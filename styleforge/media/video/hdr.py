"""Tone-maps high dynamic range, as phones record it, for an SDR screen. Follows ITU-R BT.2100."""

import functools

import numpy as np
from PIL import ImageFilter

PQ, HLG = 16, 18
"""The codes of the two transfer functions."""
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
KNEE = 0.6
"""The knee is a share of white. Brighter light is compressed into the rest, and not clipped."""
LUMINANCE = (0.2627, 0.6780, 0.0593)
TO_BT709 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
STEPS = 65


@functools.cache
def tone_map(transfer: int) -> ImageFilter.Color3DLUT:
    """Returns a 3D LUT that takes an RGB image of the PQ or HLG signal to BT.709."""
    blue, green, red = np.meshgrid(*[np.linspace(0, 1, STEPS)] * 3, indexing="ij")
    signal = np.stack([red, green, blue], -1)
    nits = _from_pq(signal) if transfer == PQ else _from_hlg(signal)
    light = (nits / WHITE_NITS @ np.transpose(TO_BT709)).clip(0)
    peak = light.max(-1, keepdims=True).clip(KNEE)
    squeezed = 1 - (1 - KNEE) ** 2 / (peak + 1 - 2 * KNEE)
    return ImageFilter.Color3DLUT(STEPS, ((light * squeezed / peak) ** (1 / 2.4)).astype("float32"))


def _from_pq(signal: np.ndarray) -> np.ndarray:
    root = signal ** (32 / 2523)
    return 10_000 * ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _from_hlg(signal: np.ndarray) -> np.ndarray:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return HLG_PEAK_NITS * scene * (scene @ LUMINANCE)[..., None] ** 0.2
