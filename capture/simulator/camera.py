"""The sensor model: mosaic, polarizer imbalance, noise, clipping and bit depth."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from capture import srgb
from capture.frame import ANGLES_DEG, Encoding, Frame, Image, Layout, Sensor
from capture.simulator.layers import GLARE_FREE, UNFILTERED, Layer, SampleGrid

GREEN_CAST = (0.6, 1.0, 0.5)  # of a colour sensor in daylight with white balance off
GREEN = 1  # the channel that a mono sensor sees
NOISE_OFFSET_COUNT = 1 << 18


@dataclass(frozen=True)
class Camera:
    """Sony's IMX250 polarization sensors by default, or an ordinary webcam."""

    sensor: Sensor = Sensor.COLOUR
    # The size of the demosaicked image, in even numbers. A mosaic is twice as large.
    size_wh: tuple[int, int] = (640, 360)
    bits: int = 8  # above 8, left-aligned in uint16; an ordinary webcam always has 8
    exposure: float = 0.5  # the fraction of full scale that the portrait's white reaches
    cast: tuple[float, float, float] = (1.0, 1.0, 1.0)
    crosstalk: float = 0.0  # desaturation from overlapping colour filters, 0 to 1
    efficiency: float = 0.98  # the DoLP measured for fully polarized light
    imbalance: float = 0.02  # (I45 + I135 - I0 - I90) / S0 for unpolarized light
    full_well_e: float = 11_000.0
    read_noise_e: float = 3.0
    layout: Layout = field(default_factory=Layout)

    def make_frame(self, pixels: Image, time_s: float) -> Frame:
        encoding = Encoding.SRGB if self.sensor is Sensor.ORDINARY else Encoding.LINEAR
        return Frame(pixels, self.sensor, encoding, self.layout, time_s)

    def get_channels(self) -> tuple[int, ...]:
        """Return the radiance channel that each of the image's R, G and B samples."""
        return (GREEN,) * 3 if self.sensor is Sensor.MONO else (0, 1, 2)

    def get_crosstalk_matrix(self) -> Image:
        """Return the 3 x 3 matrix from scene RGB to the colour filters' response."""
        return ((1 - self.crosstalk) * np.eye(3) + self.crosstalk / 3).astype(np.float32)

    def get_analyser_matrix(self) -> Image:
        """Return the 5 x 3 matrix from Stokes I, Q and U to the four angles and `UNFILTERED`."""
        double_angle_rad = np.radians(2 * np.array(ANGLES_DEG))
        rows = [
            (1, self.efficiency * np.cos(x), self.efficiency * np.sin(x)) for x in double_angle_rad
        ]
        return np.array([*rows, (1, 0, 0)], np.float32)

    def get_gain(self, grid: SampleGrid) -> float:
        imbalance = (-1, 1, -1, 1, 0, 0)[grid.view] * self.imbalance / 2
        return self.exposure * self.cast[grid.channel] * (1 + imbalance)

    def get_photosite_grids(
        self, corner_xy: tuple[int, int], size_wh: tuple[int, int]
    ) -> list[list[SampleGrid]]:
        """Return the grids that interleave to an ROI, indexed by row, then column or channel."""
        if self.sensor is Sensor.ORDINARY:
            return [[SampleGrid(UNFILTERED, channel, size_wh, corner_xy) for channel in range(3)]]
        pitch = 2 if self.sensor is Sensor.COLOUR else 1

        def make_grid(row: int, column: int) -> SampleGrid:
            angle_deg = self.layout.angles_deg[row % 2 * 2 + column % 2]
            colour = "RGB".index(self.layout.colours[row // 2 * 2 + column // 2])
            return SampleGrid(
                ANGLES_DEG.index(angle_deg),
                self.get_channels()[colour],
                (size_wh[0] // pitch, size_wh[1] // pitch),
                (corner_xy[0] + column / 2 - 0.25, corner_xy[1] + row / 2 - 0.25),
                pitch,
            )

        return [[make_grid(row, column) for column in range(2 * pitch)] for row in range(2 * pitch)]

    def render_truth(self, layers: Sequence[Layer]) -> Image:
        """Render `layers` without glare or noise, as (rows, columns, 3) uint8 sRGB."""
        grids = [SampleGrid(GLARE_FREE, channel, self.size_wh) for channel in self.get_channels()]
        return encode_srgb_uint8(
            cv2.merge([self.get_gain(grid) * grid.sample_layers(layers) for grid in grids])
        )


def encode_srgb_uint8(linear: Image) -> Image:
    """Convert linear floats in [0, 1], of any shape, to uint8 sRGB."""
    encoded: Image = np.rint(255 * srgb.encode_gamma(linear))
    return encoded.astype(np.uint8)


class SensorReadout:
    """Renders repeated exposures of an ROI. The static layers are sampled only once.

    A `light_level` below 1 is a dimmer room, compensated with gain, and therefore noisier.
    """

    def __init__(
        self,
        camera: Camera,
        static_layers: Sequence[Layer],
        light_level: float,
        corner_xy: tuple[int, int] = (0, 0),
        size_wh: tuple[int, int] | None = None,
    ):
        self._camera = camera
        self._white_e = camera.full_well_e * light_level
        self._grids = camera.get_photosite_grids(corner_xy, size_wh or camera.size_wh)
        self._static_samples = {
            grid: grid.sample_layers(static_layers) for row in self._grids for grid in row
        }
        # Drawing normal samples per frame would dominate the run time, so each exposure takes a
        # random slice of one pool.
        sample_count = np.prod(self._grids[0][0].size_wh) + NOISE_OFFSET_COUNT
        self._noise_pool = np.random.default_rng(0).standard_normal(sample_count, np.float32)

    def render_exposure(self, moving_layers: Sequence[Layer], rng: np.random.Generator) -> Image:
        """Return the ROI's pixels with noise, in the format of `Frame.pixels`."""
        rows = [
            cv2.merge([self._read_grid(grid, moving_layers, rng) for grid in row])
            for row in self._grids
        ]
        if self._camera.sensor is Sensor.ORDINARY:
            return rows[0]
        return np.stack(rows, axis=1).reshape(len(rows) * len(rows[0]), -1)

    def _read_grid(
        self, grid: SampleGrid, moving_layers: Sequence[Layer], rng: np.random.Generator
    ) -> Image:
        camera = self._camera
        radiance = grid.sample_layers(moving_layers, self._static_samples[grid])
        signal = radiance * camera.get_gain(grid)
        noise = np.sqrt(signal * (1 / self._white_e) + (camera.read_noise_e / self._white_e) ** 2)
        offset = rng.integers(NOISE_OFFSET_COUNT)
        noise *= self._noise_pool[offset:][: noise.size].reshape(noise.shape)
        if camera.sensor is Sensor.ORDINARY:
            return encode_srgb_uint8(signal + noise)
        max_level = 2**camera.bits - 1
        depth = cv2.CV_8U if camera.bits <= 8 else cv2.CV_16U
        levels: Image = cv2.min(
            cv2.addWeighted(signal, max_level, noise, max_level, 0, dtype=depth), max_level
        )
        return levels << (8 * levels.itemsize - camera.bits)
