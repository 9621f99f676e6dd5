"""Runs the published method on a sequence of linear crops, warm-started from frame to frame."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from capture import srgb
from capture.frame import ANGLES_DEG, Image, InputError
from pipeline.develop.demosaic import normalize_angles
from pipeline.options import PaperOptions
from pipeline.pdprior.paper import network
from pipeline.pdprior.paper.best_angle import select_best_angle
from pipeline.pdprior.paper.method import (
    Diffusion,
    Losses,
    Measurement,
    compute_dolp,
    create_initial_latents,
)
from pipeline.pdprior.paper.postprocess import postprocess_latents
from pipeline.pdprior.paper.schedule import TRAINING_STEPS, create_schedule
from pipeline.pdprior.sampler import Latents

WARM_START_STEP_COUNT = 4  # for a frame that starts from the previous frame's latents
DEFAULT_THREAD_COUNT = torch.get_num_threads()
SRGB_TO_LINEAR_TABLE = srgb.decode_gamma(np.arange(256, dtype=np.float32) / 255)


@dataclass(frozen=True)
class _PreviousFrame:
    intensity: Tensor
    angles: Tensor
    latents: Latents[Tensor]


class PaperSeparator:
    """Holds one face's latents. Construction is cheap, because the network is cached."""

    def __init__(self, options: PaperOptions):
        _validate_options(options)
        self._options = options
        self._device = network.choose_device(options.device)
        self._diffusion = Diffusion(_select_network(options, self._device), options.seed)
        self._previous: _PreviousFrame | None = None

    def separate(self, angles: Image, white_level: float | None = None) -> Latents[Image]:
        """Split linear (4, rows, columns[, 3]) `angles` into two layers of one angle's shape.

        The layers are float32 linear in [0, 1]. `normalize_angles` defines the accepted input.
        """
        angles = normalize_angles(np.asarray(angles), white_level).clip(0, 1).astype(np.float32)
        if angles.shape[3:] == (3,):
            return self._separate_rgb(angles)
        layers = self._separate_rgb(angles.reshape(*angles.shape[:3], 1).repeat(3, axis=3))
        return Latents(
            layers.reflection.mean(2).reshape(angles.shape[1:]),
            layers.transmission.mean(2).reshape(angles.shape[1:]),
        )

    def _separate_rgb(self, angles: Image) -> Latents[Image]:
        # Without the network each operation is small, and thread wake-ups would dominate.
        thread_count = DEFAULT_THREAD_COUNT if self._diffusion.network else 1
        if torch.get_num_threads() != thread_count:
            torch.set_num_threads(thread_count)

        start_deg = self._options.start_angle_deg
        best_index = select_best_angle(angles) if start_deg is None else ANGLES_DEG.index(start_deg)
        encoded = self._encode_srgb(angles)
        measurement = Measurement(
            self._encode_srgb(angles.mean(axis=0)), encoded[best_index], compute_dolp(encoded)
        )

        steps, previous = create_schedule(self._options.steps), self._previous
        if previous is None or previous.angles.shape != encoded.shape:
            start = create_initial_latents(measurement, self._options.weak_light)
        else:
            # A step changes a pixel by only 11 grey levels, so the frame difference is added to the
            # latents. Otherwise a blink would lag.
            start = Latents(
                previous.latents.reflection + 2 * (measurement.intensity - previous.intensity),
                previous.latents.transmission
                + 2 * (measurement.best - previous.angles[best_index]),
            )
            steps = steps[-WARM_START_STEP_COUNT:]
        latents = self._diffusion.run(start, steps, Losses(measurement, self._options.weak_light))
        # A trained network may overflow, and non-finite latents would persist in later frames.
        is_finite = (latents.reflection.sum() + latents.transmission.sum()).isfinite()
        self._previous = (
            _PreviousFrame(measurement.intensity, encoded, latents) if is_finite else None
        )
        if not is_finite:
            raise FloatingPointError("The U-Net's prediction is not finite.")
        layers = postprocess_latents(latents)
        return Latents(
            cv2.LUT(layers.reflection, SRGB_TO_LINEAR_TABLE),
            cv2.LUT(layers.transmission, SRGB_TO_LINEAR_TABLE),
        )

    def _encode_srgb(self, linear: Image) -> Tensor:
        """Quantise to 8-bit sRGB, as the authors' code reads it: channels first, in [0, 1]."""
        planes = np.ascontiguousarray(np.moveaxis(linear, -1, -3))
        return torch.from_numpy(np.rint(255 * srgb.encode_gamma(planes)) / 255).to(self._device)


def _select_network(options: PaperOptions, device: torch.device) -> network.Network | None:
    """Return the network, or None if its output is zero and `options.run_unet` is False."""
    if options.unet is None:
        return network.create_untrained_network(device) if options.run_unet else None
    trained_network = network.load_trained_network(options.unet, device)
    return trained_network if options.run_unet or not trained_network.has_zero_output else None


def _validate_options(options: PaperOptions) -> None:
    if not 1 <= options.steps <= TRAINING_STEPS:
        raise InputError(
            f"The paper preset takes 1 to {TRAINING_STEPS} steps, not {options.steps}."
        )
    if options.start_angle_deg not in (None, *ANGLES_DEG):
        raise InputError(f"The starting angle is 0, 45, 90 or 135, not {options.start_angle_deg}.")
    if not 0 <= options.seed < 2**64:
        raise InputError(f"The seed is from 0 to 2^64 - 1, not {options.seed}.")
