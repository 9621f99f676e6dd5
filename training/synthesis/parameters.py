"""Random parameters of a clip, drawn from a fixed row of uniform numbers."""

import math

import torch
from torch import Tensor

PARAMETER_COUNT = 128  # for each stage of the renderer


class ParameterReader:
    """Returns the columns of (batch, PARAMETER_COUNT) uniform numbers in order.

    Each result is (batch, count, 1, 1, 1), so it broadcasts over a clip.
    """

    def __init__(self, parameters: Tensor) -> None:
        self._parameters, self._index = parameters, 0

    def draw_uniform(self, low: float = 0.0, high: float = 1.0, count: int = 1) -> Tensor:
        self._index += count
        assert self._index <= PARAMETER_COUNT
        uniform = self._parameters[:, self._index - count : self._index, None, None, None]
        return low + (high - low) * uniform

    def draw_log_uniform(self, low: float, high: float, count: int = 1) -> Tensor:
        return self.draw_uniform(math.log(low), math.log(high), count).exp()

    def draw_flag(self, probability: float) -> Tensor:
        return (self.draw_uniform() < probability).float()

    def draw_sign(self) -> Tensor:
        return 2 * self.draw_flag(0.5) - 1

    def draw_index(self, count: int) -> Tensor:
        """(batch,) integers below `count`."""
        return (self.draw_uniform().flatten() * count).long().clamp(max=count - 1)

    def draw_oscillation(
        self, time_s: Tensor, amplitude: float, low_hz: float = 0.1, high_hz: float = 1.6
    ) -> Tensor:
        """A sine of random phase and frequency, with an amplitude of at most `amplitude`."""
        cycles = self.draw_uniform() + time_s * self.draw_log_uniform(low_hz, high_hz)
        return amplitude * self.draw_uniform() * torch.sin(2 * math.pi * cycles)

    def draw_wave(self, x: Tensor, y: Tensor, max_rad_per_mm: float) -> Tensor:
        """A plane wave in [-1, 1] of random direction, frequency and phase."""
        slope_x, slope_y = self.draw_uniform(-max_rad_per_mm, max_rad_per_mm, 2).chunk(2, 1)
        return torch.sin(x * slope_x + y * slope_y + self.draw_uniform(0, 2 * math.pi))
