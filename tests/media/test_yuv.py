"""Our conversions agree with FFmpeg's."""

import av
import pytest
import torch
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from styleforge.media.picture import Picture
from styleforge.media.pixels import psnr
from styleforge.media.video import yuv
from styleforge.media.video.pictures import RESAMPLING
from styleforge.media.video.writing import start_frame


def by_ffmpeg(frame):
    return torch.tensor(frame.reformat(format="rgb24", interpolation=RESAMPLING).to_ndarray())


@pytest.mark.gpu
@pytest.mark.parametrize("format", yuv.SUBSAMPLINGS)
@pytest.mark.parametrize("matrix", [Colorspace.ITU709, Colorspace.ITU601])
@pytest.mark.parametrize("size", [(200, 120), (201, 121)])
def test_planes_become_rgb(photo, format, matrix, size):
    device = torch.device("cuda", 0)
    levels = ColorRange.JPEG if "j" in format else ColorRange.MPEG
    frame = av.VideoFrame.from_image(photo(*size)).reformat(
        format=format, dst_colorspace=matrix, dst_color_range=levels
    )
    frame.colorspace, frame.color_range = matrix, levels
    picture = yuv.Planes.of(frame, device, size, Image.Transpose.ROTATE_180).to(device)
    assert psnr(picture.pixels.cpu().flip(0, 1), by_ffmpeg(frame)) > 45


@pytest.mark.parametrize("size", [(200, 120), (201, 121)])
def test_rgb_becomes_a_frame_with_even_sides(device, photo, size):
    picture = Picture.of(photo(*size))
    shown = by_ffmpeg(start_frame(picture.to(device))())
    assert shown.shape == (size[1] + size[1] % 2, size[0] + size[0] % 2, 3)
    assert psnr(shown[: size[1], : size[0]], picture.rgb) > 40


@pytest.mark.gpu
@pytest.mark.parametrize("size", [(1, 1), (120, 200), (121, 201)])
def test_the_kernel_writes_the_planes_that_a_cpu_does(size):
    rgb = torch.randint(256, (*size, 4), dtype=torch.uint8)
    found, expected = (yuv.to_yuv420(each[..., :3]).cpu() for each in (rgb.cuda(), rgb))
    torch.testing.assert_close(found, expected, rtol=0, atol=1)
    assert (found != expected).float().mean() < 0.001
