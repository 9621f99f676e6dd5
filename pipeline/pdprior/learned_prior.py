"""The learned prior: a frozen recurrent U-Net from `training/`, run on LiteRT."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from capture.frame import Image
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    clip_negative,
    downsample_2x,
    resize_planes,
)
from pipeline.pdprior.background_model import BackgroundModel
from pipeline.pdprior.learned_prior_grid import PRIOR_SIZE_WH, TYPICAL_SKIN
from pipeline.pdprior.observation import Observation, compute_opacity
from pipeline.pdprior.sampler import Latents
from pipeline.timing import compute_smoothing_rate

WEIGHTS_PATH = Path(__file__).with_name("weights") / "base.tflite"
# The opacity gate. Below the first value of either range, no bit of the image changes.
OPACITY_RANGE = (0.15, 0.45)  # of the network's probability that a pixel has glare
AREA_RANGE_MM2 = (15.0, 40.0)  # of all such pixels in the lenses
AREA_DECAY_S = 0.3  # that area rises at once and falls slowly, so that the gate does not flap
# The network scales its change by its probability of glare. Once glare has lasted for
# CONFIRMATION_S, its tint is divided by that probability, which weakens a faint veil more.
MIN_PROBABILITY, CONFIRMATION_S, MAX_TINT_CORRECTION = 0.4, 0.5, 0.08
EYE_MOTION_WEIGHT = 0.6  # of the observed change in a moving eye, against the network's estimate
NO_GLARE_INTERVAL_S = 0.12  # between steps, while the network finds no glare


class RecurrentNetwork:
    """The exported network with its hidden state. `training.export.RuntimePrior` is its graph."""

    def __init__(self) -> None:
        self._interpreter = Interpreter(model_content=WEIGHTS_PATH.read_bytes(), num_threads=1)
        self._interpreter.allocate_tensors()
        inputs = self._interpreter.get_input_details()
        self._input_indices = [details["index"] for details in inputs]
        self._output_indices = [out["index"] for out in self._interpreter.get_output_details()]
        self._hidden_state = np.zeros(inputs[-1]["shape"][1:], np.float32)

    def run_step(
        self, radiance: Image, cues: Image, x: Latents[Image]
    ) -> tuple[Latents[Image], Image]:
        """Return the layers, and the probability of glare on the coarse grid."""
        stacks = radiance, cues, x.transmission, x.reflection
        inputs = [*(cv2.merge(list(planes)) for planes in stacks), self._hidden_state]
        for index, array in zip(self._input_indices, inputs, strict=True):
            self._interpreter.set_tensor(index, array[None])
        self._interpreter.invoke()
        transmission, reflection, self._hidden_state, opacity = (
            self._interpreter.get_tensor(index)[0] for index in self._output_indices
        )
        layers = Latents(np.array(cv2.split(reflection)), np.array(cv2.split(transmission)))
        return layers, opacity[..., 0]


class LearnedPrior:
    """A `LivePrior` for faces, on `learned_prior_grid`."""

    def __init__(self, min_interval_s: float) -> None:
        """A frame within `min_interval_s` of the last step reuses it, unless an eye moves."""
        self._min_interval_s, self._network = min_interval_s, RecurrentNetwork()
        self._background: BackgroundModel | None = None
        self._area_mm2, self._glare_duration_s, self._step_age_s = 0.0, 0.0, np.inf
        self.opacity: Image = np.zeros(np.floor_divide(PRIOR_SIZE_WH[::-1], 2), np.float32)

    def observe_frame(self, observation: Observation) -> None:
        self._observation = observation
        self._step_age_s += observation.interval_s
        duration_s = self._glare_duration_s + observation.interval_s
        self._glare_duration_s = duration_s if self.opacity.any() else 0.0
        has_glare = self._area_mm2 > AREA_RANGE_MM2[0] / 2 or self.opacity.any()
        self._is_due = self._step_age_s >= (
            self._min_interval_s if has_glare else NO_GLARE_INTERVAL_S
        )
        if has_glare and self._background and not self._is_due:
            self._is_due = self._background.has_eye_moved(observation)
        if not self._is_due:
            return
        self._area_mm2 *= 1 - compute_smoothing_rate(self._step_age_s, AREA_DECAY_S)
        self._earlier_area_mm2, residual = self._area_mm2, observation.coarse_residual
        if self._background is None:
            self._background = BackgroundModel(residual)
            self._last_transmission, self._last_reflection = residual, np.zeros_like(residual)
        since_step = replace(observation, interval_s=self._step_age_s)
        self._temporal = self._background.update_background(since_step, self._last_reflection)
        self._step_age_s, self._step_residual = 0.0, observation.residual

    def estimate_layers(self, x: Latents[Image], step: int) -> Latents[Image]:
        if not self._is_due:
            return x
        observation, temporal = self._observation, self._temporal
        residual, masks = observation.residual, observation.masks
        scale = observation.skin / np.array(TYPICAL_SKIN, np.float32).reshape(3, 1, 1)
        cues = np.zeros((4, *observation.clipped.shape), np.float32)
        cues[3] = observation.clipped
        known_opacity: Image | float = 0.0
        if observation.polarized is not None:  # on a webcam's image the background model misleads
            cues[:3] = observation.polarized * scale
            residual = clip_negative(residual - resize_planes(temporal.glare, residual.shape))
            known_opacity = compute_opacity(average_channels(temporal.glare), masks)
        scaled = Latents(x.reflection * scale, x.transmission * scale)
        layers, probability = self._network.run_step(residual * scale, cues, scaled)
        self._update_gate(probability)
        self.opacity = np.maximum(self.opacity, known_opacity)

        transmission = layers.transmission / scale
        if temporal.eye_motion.any():  # the network alone shows too little of a blink under glare
            predicted = self._last_transmission + temporal.face_change
            weight = EYE_MOTION_WEIGHT * temporal.eye_motion * self.opacity
            correction = weight * (predicted - downsample_2x(transmission))
            transmission = clip_negative(transmission + resize_planes(correction, residual.shape))
        return Latents(clip_negative(observation.residual - transmission), transmission)

    def filter_transmission(self, x: Latents[Image]) -> Image:
        """Between steps, the last estimate is held wherever there is glare."""
        observation, residual = self._observation, self._observation.residual
        if self._is_due:
            self._last_transmission = downsample_2x(x.transmission)
            self._last_reflection = observation.coarse_residual - self._last_transmission
        if not self.opacity.any():
            return x.transmission if self._is_due else residual
        tint = (x.reflection - x.reflection.min(0)) * resize_planes(self._tint_gain, residual.shape)
        transmission = x.transmission - np.minimum(tint, MAX_TINT_CORRECTION)
        if not self._is_due:
            is_live = 1 - self.opacity
            transmission += (residual - self._step_residual) * resize_planes(
                is_live, residual.shape
            )
        return clip_negative(transmission)

    def _update_gate(self, probability: Image) -> None:
        opacity = apply_linear_step(probability, *OPACITY_RANGE)
        area_mm2 = min(
            self._observation.masks.measure_lens_area_mm2(opacity), 2 * AREA_RANGE_MM2[1]
        )
        self._area_mm2 = max(area_mm2, self._earlier_area_mm2)
        self.opacity = opacity * float(np.interp(self._area_mm2, AREA_RANGE_MM2, (0, 1)))
        bound = np.interp(self._glare_duration_s, (0, CONFIRMATION_S), (1, MIN_PROBABILITY))
        self._tint_gain = 1 / np.maximum(probability, float(bound)) - 1
