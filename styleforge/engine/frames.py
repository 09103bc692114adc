"""Paints the frames of a video with running moments.

A norm ties every pixel to the whole picture. With each frame's own moments, something that enters
the frame would change the paint on everything else at once.
"""

from torch import Tensor

from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.reference.stock import stock_network, use_running_moments
from styleforge.engine.registry import choose_path
from styleforge.engine.stylizer import Painter, Stylizer, fused_painter
from styleforge.styles.style import Weights

WINDOW_SECONDS = 6.0
"""The moments are the mean over a shot until it is this old, and a moving average from then on."""
FIRST_SECONDS = 1.0
"""A shot's first frame counts for this long, so that the next few cannot swing the moments."""


class FrameStylizer(Stylizer):
    """Takes batches of one frame. Call `advance` before each."""

    _window, _frame_weight = FIRST_SECONDS, 1.0

    def advance(self, seconds: float, is_cut: bool) -> None:
        """`seconds` have passed since the last frame. A cut resets the running moments."""
        self._window = FIRST_SECONDS if is_cut else min(self._window + seconds, WINDOW_SECONDS)
        self._frame_weight = 1.0 if is_cut else min(seconds / self._window, 1.0)

    def _painter(self, weights: Weights) -> Painter:
        running = RunningMoments.zeros(weights.convolutions.network_class, self.device)
        painter: Painter
        if self.backend == "torch":
            painter = use_running_moments(stock_network(weights, self.device), running)
        else:
            painter = fused_painter(weights, self.device, choose_path(self.device), running)

        def paint(pixels: Tensor) -> Tensor:
            running.frame_weight.fill_(self._frame_weight)
            return painter(pixels)

        return paint
