"""Maps a convolution onto tiles of the tensor cores' MMAs.

kernels/cuda/conv/shape.cuh is the device side. The output is a grid of cells, each of which holds
one or more groups of 64 numbers and is most often one pixel. A tile is 8×32 cells, and its patch is
the input that it needs. A patch passes through the pipeline in chunks of a few channels.
"""

from styleforge.engine.ir.conv import RGB, ConvShape

GROUP = 64
"""The M of a warpgroup's MMA."""
VECTOR = 8
"""The halves in 16 bytes."""
TILE_ROWS, TILE_COLUMNS = 8, 32
WARPGROUP = 128


class Tiling(ConvShape):
    """A convolution's shape, with the sizes that the kernel is compiled for."""

    @property
    def is_supported(self) -> bool:
        if RGB in (self.inputs, self.outputs):
            return self.inputs * self.outputs == 32 * RGB and self[2:] in ((5, 1, 1), (9, 1, 1))
        outputs = {(3, 1, 1): (32, 64, 128), (3, 2, 1): (64, 128), (3, 1, 2): (32, 64)}
        return self.inputs in (32, 64, 128) and self.outputs in outputs.get(self[2:], ())

    @property
    def cell(self) -> tuple[int, int]:
        """The rows and columns of output pixels that one cell holds, over all its groups."""
        if self.up > 1:
            return 2, 2
        return (2, 1) if self.outputs == RGB else (1, max(GROUP // self.outputs, 1))

    @property
    def groups(self) -> int:
        return 1 if self.outputs == RGB else self.cell[0] * self.cell[1] * self.outputs // GROUP

    @property
    def channels(self) -> int:
        """The channels of the patch. A photo's patch has two pixels in each vector."""
        return VECTOR if self.inputs == RGB else self.inputs

    @property
    def taps(self) -> tuple[int, int]:
        if self.up > 1:
            return 2, 2 if self.outputs == GROUP else 3
        if self.outputs == RGB:
            return self.size + 1, 1
        across = self.size + self.cell[1] - 1
        return self.size, across // 2 if self.inputs == RGB else across

    @property
    def strides(self) -> tuple[int, int]:
        """The distance in the patch from one cell to the next."""
        if self.up > 1 or self.inputs == RGB:
            return 1, 1
        return self.stride * self.cell[0], self.stride * self.cell[1]

    @property
    def tile_step(self) -> int:
        """The columns that a tile completes. The pixel epilogue loses some to horizontal taps."""
        return TILE_COLUMNS - (self.size - 1) * (self.outputs == RGB)

    @property
    def patch(self) -> tuple[int, int]:
        """The rows and columns. Subpixel phases that are separate groups start a pixel apart."""
        rows = (TILE_ROWS - 1) * self.strides[0] + self.taps[0]
        columns = (TILE_COLUMNS - 1) * self.strides[1] + self.taps[1]
        return (rows + 1, columns + (self.outputs == GROUP)) if self.up > 1 else (rows, columns)

    @property
    def pixel_staging_bytes(self) -> int:
        """The shared memory in which a warpgroup's `PixelEpilogue` sums the horizontal taps."""
        return (self.size + 1) * (TILE_COLUMNS + 1) * RGB * TILE_ROWS * 4


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step
