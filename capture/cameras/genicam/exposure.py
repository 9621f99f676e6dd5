"""Automatic exposure: face metering, the control loop, and the exposure time and gain."""

import math
from collections import deque

import numpy as np

from capture.cameras.genicam.device import (
    GenICamDevice,
    find_feature_name,
    set_nearest_value,
)
from capture.frame import Box, Image

MAX_EXPOSURE_US = 31_000  # leaves time for sensor readout at 30 fps
MAX_GAIN_DB = 24  # above this, the sensors apply only digital gain
DB_PER_STOP = 20 * math.log10(2)

LAG_FRAMES = 3  # from writing an exposure to its first frame, plus or minus one
HISTORY_FRAMES = 60
JUMP_THRESHOLD_STOPS = 2.0  # more than glare alone can cause, so the illumination has changed
JUMP_FRAMES = 5
DEAD_BAND_STOPS = 0.35  # a ramp starts only for a larger error
TOLERANCE_STOPS = 0.1
RAMP_STOPS_PER_FRAME = 0.03  # too small to be visible as a step

FULL_FRAME_BOX = Box(0, 0, 1, 1)
CENTRE_BOX = Box(0.3, 0.15, 0.7, 0.85)  # metered until a face is detected
# Fraction of full scale in the face's brightest channel: 2.3 stops of glare headroom.
FACE_TARGET_LEVEL = 0.2
# One target would give every skin tone the same brightness. The pipeline restores the tone only
# from a background about as bright as the skin; without one, a face is brightened only to this.
MIN_FACE_LEVEL = 0.12
WALL_TO_SKIN_RANGE = (0.5, 0.8)  # the ratio of levels over which the background becomes a reference
MIN_BACKGROUND_FRACTION = 0.4  # of the frame
MIN_METERED_LEVEL = 1 / 512
MAX_HIGHLIGHT_LEVEL = 0.75  # upper limit for the glare's darkest angle, and for the background
GLARE_PERCENTILE = 99  # of the face's area; smaller highlights may clip
BACKGROUND_PERCENTILE = 80  # of the frame; a window may clip, but not the wall behind a dark face
# Limit on darkening the face for highlights: a lamp clips at any exposure.
MAX_UNDEREXPOSURE_STOPS = 1.5
MIN_SAMPLED_BLOCKS = 32  # along each side of a box


class AutoExposureController:
    """Computes the exposure, in stops above 1 us at 0 dB, from each frame's metering error.

    At startup and after a change above `JUMP_THRESHOLD_STOPS` it jumps to the target. Otherwise it
    ramps towards the lower quartile of the last `HISTORY_FRAMES` targets. An error must therefore
    persist for 0.5 s to darken and 1.5 s to brighten, so that intermittent glare does not make the
    exposure oscillate.
    """

    def __init__(self, stops: float, min_stops: float, max_stops: float) -> None:
        self._min_stops, self._max_stops = min_stops, max_stops
        self._is_converging, self._is_ramping = True, False
        self._stale_frame_count = 0  # upcoming frames that may predate the last jump
        self._in_flight: deque[float] = deque(maxlen=LAG_FRAMES)  # written, but not yet in effect
        self._target_history: deque[float] = deque(maxlen=HISTORY_FRAMES)
        self._jump_to_target(self._clamp_stops(stops))

    def update_exposure(self, error_stops: float) -> float:
        """Return the exposure to write now, given the latest frame's `error_stops`."""
        if self._stale_frame_count:
            self._stale_frame_count -= 1
            return self.stops
        target = self._clamp_stops(self._in_flight[0] + error_stops)
        self._target_history.append(target)
        is_off_target = abs(target - self.stops) > TOLERANCE_STOPS
        if (self._is_converging and is_off_target) or self._has_illumination_changed():
            self._jump_to_target(target)
        else:
            self._is_converging = False
            self._ramp_towards_target()
        return self.stops

    def _clamp_stops(self, stops: float) -> float:
        return min(max(stops, self._min_stops), self._max_stops)

    def _has_illumination_changed(self) -> bool:
        latest = list(self._target_history)[-JUMP_FRAMES:]
        return len(latest) == JUMP_FRAMES and (
            min(latest) > self.stops + JUMP_THRESHOLD_STOPS
            or max(latest) < self.stops - JUMP_THRESHOLD_STOPS
        )

    def _jump_to_target(self, stops: float) -> None:
        self.stops = stops
        self._is_converging = True
        self._stale_frame_count = LAG_FRAMES
        self._in_flight.extend([stops] * LAG_FRAMES)
        self._target_history.clear()

    def _ramp_towards_target(self) -> None:
        padding = [self.stops] * (HISTORY_FRAMES - len(self._target_history))
        recent = sorted([*self._target_history, *padding])
        error = recent[HISTORY_FRAMES // 4] - self.stops
        self._is_ramping = abs(error) > (TOLERANCE_STOPS if self._is_ramping else DEAD_BAND_STOPS)
        if self._is_ramping:
            self.stops += math.copysign(RAMP_STOPS_PER_FRAME, error)
        self._in_flight.append(self.stops)


def split_exposure(stops: float, mains_hz: int, max_gain_db: float) -> tuple[float, float]:
    """Split `stops` into (time in us, gain in dB), with the time in whole flicker periods.

    `mains_hz` 0 is treated as 50. At 30 fps, 60 Hz lamps have the same phase in every frame, so
    only 50 Hz lamps flicker visibly.
    """
    period_us = 1e6 / (2 * (mains_hz or 50))
    time_us = min(2**stops, MAX_EXPOSURE_US)
    if time_us >= period_us and max_gain_db >= DB_PER_STOP:
        time_us = time_us // period_us * period_us
    return time_us, min(max((stops - math.log2(time_us)) * DB_PER_STOP, 0), max_gain_db)


class AutoExposure:
    """Writes an `AutoExposureController`'s output to a camera's exposure time and gain."""

    def __init__(self, device: GenICamDevice, mains_hz: int) -> None:
        self._device, self._mains_hz = device, mains_hz
        self._time_feature = (
            find_feature_name(device, "ExposureTime", "ExposureTimeAbs") or "ExposureTime"
        )
        gain_db, self._max_gain_db, self._is_gain_linear = 0.0, 0.0, False
        if device.has_feature("Gain"):
            minimum, maximum, _ = device.get_limits("Gain")
            # Some vendors, such as Baumer, give a factor from 1. Not all of the others declare dB.
            self._is_gain_linear = 0 < minimum <= 1 and "db" not in device.get_unit("Gain").lower()
            gain_db = self._convert_gain_to_db(float(device.get_feature("Gain")))
            self._max_gain_db = min(self._convert_gain_to_db(maximum), MAX_GAIN_DB)
        self._written: dict[str, float] = {}
        max_time_us, _ = split_exposure(math.inf, mains_hz, self._max_gain_db)
        # Start from the camera's current exposure, which is still correct after a reconnect.
        time_us = max(float(device.get_feature(self._time_feature)), 1)
        self._controller = AutoExposureController(
            math.log2(time_us) + gain_db / DB_PER_STOP,
            min_stops=math.log2(max(device.get_limits(self._time_feature).minimum, 1)),
            max_stops=math.log2(max_time_us) + self._max_gain_db / DB_PER_STOP,
        )
        self._write_exposure(self._controller.stops)

    def apply_error(self, error_stops: float) -> None:
        self._write_exposure(self._controller.update_exposure(error_stops))

    def _convert_gain_to_db(self, gain: float) -> float:
        return 20 * math.log10(gain) if self._is_gain_linear else gain

    def _write_exposure(self, stops: float) -> None:
        time_us, gain_db = split_exposure(stops, self._mains_hz, self._max_gain_db)
        gain = 10 ** (gain_db / 20) if self._is_gain_linear else gain_db
        values = {self._time_feature: time_us} | ({"Gain": gain} if self._max_gain_db else {})
        for feature, value in values.items():
            if self._written.get(feature) != value:
                set_nearest_value(self._device, feature, value)
        self._written = values


def compute_exposure_error(mosaic: Image, face: Box) -> float:
    """Return the stops to add to expose `face` correctly with one angle unclipped in the glare.

    `mosaic` is (rows, columns) linear uint8 or uint16.
    """
    face_samples = _sample_blocks(mosaic, face)
    frame_levels = _sample_blocks(mosaic, FULL_FRAME_BOX).mean(axis=0).max(axis=0)
    skin = float(np.median(face_samples.mean(axis=0).max(axis=0)))
    glare = np.percentile(face_samples.min(axis=0).max(axis=0), GLARE_PERCENTILE)
    background = np.percentile(frame_levels, BACKGROUND_PERCENTILE)
    face_stops = _compute_stops(skin, FACE_TARGET_LEVEL)
    highlight_stops = _compute_stops(float(max(glare, background)), MAX_HIGHLIGHT_LEVEL)
    highlight_stops = max(highlight_stops, face_stops - MAX_UNDEREXPOSURE_STOPS)
    wall_to_skin = _measure_wall_level(frame_levels, face) / max(skin, MIN_METERED_LEVEL)
    min_level = np.interp(wall_to_skin, WALL_TO_SKIN_RANGE, (MIN_FACE_LEVEL, FACE_TARGET_LEVEL))
    brightening_stops = max(_compute_stops(skin, float(min_level)), 0)
    return min(face_stops, highlight_stops, brightening_stops)


def _measure_wall_level(frame_levels: Image, face: Box) -> float:
    """Return the median of the (rows, columns) `frame_levels` outside `face`, or 0 if too few."""
    y, x = np.meshgrid(*(np.linspace(0, 1, side) for side in frame_levels.shape), indexing="ij")
    is_outside = (x < face.left) | (x > face.right) | (y < face.top) | (y > face.bottom)
    if is_outside.mean() < MIN_BACKGROUND_FRACTION:
        return 0
    return float(np.median(frame_levels[is_outside]))


def _sample_blocks(mosaic: Image, box: Box) -> Image:
    """Return (4 angles, 4 colours, rows, columns) linear samples in [0, 1] from inside `box`."""
    rows, columns = mosaic.shape[0] // 4, mosaic.shape[1] // 4
    blocks = mosaic[: rows * 4, : columns * 4].reshape(rows, 4, columns, 4)
    row_slice = _get_block_slice(box.top, box.bottom, rows)
    blocks = blocks[row_slice, :, _get_block_slice(box.left, box.right, columns)]
    samples = blocks.reshape(len(blocks), 2, 2, -1, 2, 2).transpose(2, 5, 1, 4, 0, 3)
    return samples.reshape(4, 4, len(blocks), -1) / np.float32(np.iinfo(mosaic.dtype).max)


def _get_block_slice(start: float, end: float, blocks: int) -> slice:
    """Return a strided slice of at least one block, even if the range is outside [0, 1]."""
    first = min(max(int(start * blocks), 0), blocks - 1)
    last = min(max(int(end * blocks), first + 1), blocks)
    return slice(first, last, max((last - first) // MIN_SAMPLED_BLOCKS, 1))


def _compute_stops(level: float, target_level: float) -> float:
    return math.log2(target_level / max(level, MIN_METERED_LEVEL))
