"""Runs the `Pipeline` on a caller's arrays, and applies its change at their own precision."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture.files.clip import SIDE_RANGE_PX
from capture.files.colour import LINEAR_SRGB, SRGB
from capture.frame import FPS, Encoding, Frame, Image, InputError, Sensor
from pdprior.arguments import parse_choice
from pdprior.layers import Layers, create_layers
from pipeline.develop.demosaic import normalize_angles, resolve_white_level
from pipeline.imaging import curves
from pipeline.options import Options, PaperOptions, Preset, Prior, Region
from pipeline.pipeline import Pipeline


class GlareRemover:
    """Removes glare from the consecutive frames of one stream. It is not thread-safe.

    Face tracks and latents carry over from frame to frame, until `reset` or a change of shape.

    `preset` is "fast", "balanced", "best" or "paper". `strength` runs from 0 (no change) to 1.
    `prior` is "learned" or "untrained". `region` is "lenses" or "frame". `paper` configures the
    "paper" preset. "paper", "untrained" and "frame" need polarization data: `separate_layers`.
    """

    def __init__(
        self,
        *,
        preset: str = Options.preset,
        strength: float = Options.strength,
        prior: str = Options.prior,
        region: str = Options.region,
        paper: PaperOptions | None = None,
    ) -> None:
        if not 0 <= strength <= 1:
            raise InputError(f"strength is {strength}: pass a number from 0 to 1.")
        self._options = Options(
            preset=parse_choice(Preset, preset),
            strength=float(strength),
            prior=parse_choice(Prior, prior),
            region=parse_choice(Region, region),
            paper=paper or PaperOptions(),
            size_wh=None,
            plain=True,
            removed_radiance=True,
        )
        if paper and self._options.preset is not Preset.PAPER:
            raise InputError(f"paper has no effect with preset='{preset}': pass preset='paper'.")
        self.reset()

    def reset(self) -> None:
        """Discard the state of earlier frames. Call it at a scene cut."""
        self._pipeline: Pipeline | None = None
        self._shape: tuple[int, ...] = ()
        self._next_time_s = 0.0

    def remove_glare[Scalar: np.number[Any]](
        self,
        image: NDArray[Scalar],
        *,
        encoding: str = Encoding.SRGB,
        white_level: float | None = None,
        time_s: float | None = None,
    ) -> NDArray[Scalar]:
        """Process the next frame, as `pdprior.remove_glare` does a photo.

        `time_s` is the frame's timestamp. The default is 1/30 s after the previous frame's.
        """
        self._check_ordinary_options()
        image, encoding = np.asarray(image), parse_choice(Encoding, encoding)
        if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
            raise InputError(
                f"image has the shape {image.shape}: pass (rows, columns, 3) RGB or (rows, "
                "columns) mono. For four polarizer angles, use separate_layers."
            )
        _check_size("image", *image.shape[:2])
        white_level = resolve_white_level(image, "image", white_level)
        is_8_bit = image.dtype.kind != "f" and white_level == 255
        pixels = (
            image.astype(np.uint8)
            if is_8_bit and image.min() >= 0 and image.max() <= 255
            else _quantise_values(np.divide(image, white_level, dtype=np.float32))
        )
        rgb = np.broadcast_to(np.atleast_3d(pixels), (*image.shape[:2], 3))
        frame = Frame(np.ascontiguousarray(rgb), Sensor.ORDINARY, encoding)
        removed_radiance, _ = self._process_frame(frame, image.shape, time_s)
        return _subtract_radiance(image, removed_radiance, encoding, white_level)

    def separate_layers(
        self,
        angles: NDArray[np.number[Any]],
        *,
        white_level: float | None = None,
        time_s: float | None = None,
    ) -> Layers:
        """Process the next frame, as `pdprior.separate_layers` does a still.

        `time_s` is the frame's timestamp. The default is 1/30 s after the previous frame's.
        """
        normalized = normalize_angles(np.asarray(angles), white_level)
        _check_size("angles", *normalized.shape[1:3])
        pixels = _quantise_values(normalized).reshape(*normalized.shape[:3], -1)
        frame = Frame(pixels, Sensor.COLOUR if pixels.shape[3] == 3 else Sensor.MONO)
        return create_layers(normalized, *self._process_frame(frame, normalized.shape[1:], time_s))

    def _check_ordinary_options(self) -> None:
        options = self._options
        for value in (Preset.PAPER, Prior.UNTRAINED, Region.FRAME):
            if value in (options.preset, options.prior, options.region):
                raise InputError(
                    f"{type(value).__name__.lower()}='{value}' needs polarization data: pass four "
                    "angles to separate_layers, or use the default."
                )

    def _process_frame(
        self, frame: Frame, output_shape: tuple[int, ...], time_s: float | None
    ) -> tuple[Image, int]:
        """Return the removed linear radiance in `output_shape`, and the number of faces."""
        if time_s is not None and not math.isfinite(time_s):
            raise InputError(f"time_s is {time_s}: pass a finite number of seconds.")
        if self._pipeline is None or frame.pixels.shape != self._shape:
            self._pipeline, self._shape = Pipeline(), frame.pixels.shape
        frame = replace(frame, time_s=self._next_time_s if time_s is None else time_s)
        self._next_time_s = frame.time_s + 1 / FPS
        result = self._pipeline.process_deferred(frame, self._options)
        if result.error:  # unlike a live call, a caller must not get unprocessed data unnoticed
            raise result.error
        removed = np.zeros((*output_shape[:2], 3), np.float32)
        for patch in result.removed_radiance:
            removed[patch.roi.slices] += patch.compute_removed_radiance()
        if removed.shape != output_shape:
            removed = removed.mean(2).reshape(output_shape)
        return removed, len(result.faces)


def remove_glare[Scalar: np.number[Any]](
    image: NDArray[Scalar],
    *,
    preset: str = Options.preset,
    strength: float = Options.strength,
    prior: str = Options.prior,
    encoding: str = Encoding.SRGB,
    white_level: float | None = None,
) -> NDArray[Scalar]:
    """Return a copy of the photo `image` without eyeglass glare, in the same shape and dtype.

    `image` is (rows, columns, 3) RGB or (rows, columns[, 1]) mono, and `encoding` is "srgb" or
    "linear". `white_level` is the value of white: by default 1 for floats, 255 for uint8 and 65535
    for uint16. `GlareRemover` describes the other options.

    Pixels without glare keep their exact values. No state is kept between calls. Invalid
    arguments raise `InputError`.
    """
    remover = GlareRemover(preset=preset, strength=strength, prior=prior)
    return remover.remove_glare(image, encoding=encoding, white_level=white_level)


def separate_layers(
    angles: NDArray[np.number[Any]],
    *,
    preset: str = Options.preset,
    strength: float = Options.strength,
    prior: str = Options.prior,
    region: str = Options.region,
    paper: PaperOptions | None = None,
    white_level: float | None = None,
) -> Layers:
    """Split one polarization exposure into transmission and reflection.

    `angles` is (4, rows, columns[, 1 or 3]) linear light at 0, 45, 90 and 135 degrees.
    `white_level` is as in `remove_glare`, and `GlareRemover` describes the other options.

    No state is kept between calls. Invalid arguments raise `InputError`.
    """
    remover = GlareRemover(
        preset=preset, strength=strength, prior=prior, region=region, paper=paper
    )
    return remover.separate_layers(angles, white_level=white_level)


def _check_size(name: str, row_count: int, column_count: int) -> None:
    if row_count not in SIDE_RANGE_PX or column_count not in SIDE_RANGE_PX:
        raise InputError(
            f"{name} has {row_count} rows and {column_count} columns: pass {SIDE_RANGE_PX[0]} to "
            f"{SIDE_RANGE_PX[-1]} of each."
        )


def _quantise_values(normalized: Image) -> Image:
    """Convert floats of any shape, with white at 1, to uint16."""
    rows = np.ascontiguousarray(normalized).reshape(-1, normalized.shape[1])
    return curves.quantise_radiance(rows).reshape(normalized.shape)


def _subtract_radiance(
    image: Image, removed_radiance: Image, encoding: Encoding, white_level: float
) -> Image:
    """Return a copy of `image` less `removed_radiance`. Only changed values are converted."""
    output, is_changed = image.copy(), removed_radiance != 0
    if not is_changed.any():
        return output
    colour_space = SRGB if encoding is Encoding.SRGB else LINEAR_SRGB
    values = np.divide(image[is_changed], white_level, dtype=np.float64)
    values = colour_space.subtract_radiance(values[None], removed_radiance[is_changed][None])[0]
    values *= white_level
    is_float = image.dtype.kind == "f"
    maximum = np.finfo(image.dtype).max if is_float else np.iinfo(image.dtype).max
    output[is_changed] = np.minimum(values if is_float else np.rint(values), maximum)
    return output
