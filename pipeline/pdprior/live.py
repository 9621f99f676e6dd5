"""The live presets: measure the polarized glare, and sample for the rest under a prior."""

from collections.abc import Callable

import numpy as np

from capture.frame import Image
from pipeline.crop import Crop
from pipeline.face.masks import FaceMasks
from pipeline.imaging.filters import (
    apply_linear_step,
    average_channels,
    clip_negative,
    compute_quantile,
    downsample_2x,
    interpolate_linearly,
    resize_planes,
)
from pipeline.options import PresetConfig
from pipeline.pdprior.face_protection import (
    OcclusionDetector,
    PigmentDetector,
    estimate_lens_clarity,
    smooth_unseen_eyes,
)
from pipeline.pdprior.guidance import StokesGuidance
from pipeline.pdprior.observation import LivePrior, Observation, compute_opacity
from pipeline.pdprior.polarization import PolarizedGlareEstimator
from pipeline.pdprior.sampler import Latents, run_sampler
from pipeline.pdprior.separation import Separation
from pipeline.timing import compute_smoothing_rate

MAX_EXPOSURE_STEP = 1.35  # a larger ratio of the skin's level between frames resets the latents
SKIN_OFFSET = 0.003  # keeps the normalization finite in a black image
WHITE_RANGE = (1.25, 7.0)  # of white light's green and blue over its red, once skin-normalized
SATURATED = 0.95  # of white; a webcam's highlights level off at about sRGB 250
CLARITY_TIME_CONSTANT_S = 0.3
PERSISTENT_AREA_MM2 = 40.0  # of hardly polarized glare, averaged over time
PERSISTENT_TIME_CONSTANT_S = 2.0


class LiveSeparator:
    """Owns the latents of one region."""

    def __init__(
        self, config: PresetConfig, create_prior: Callable[[], LivePrior], is_mid_stream: bool
    ) -> None:
        """`is_mid_stream` is False for a photo or a stream's first frame, which cannot fade in."""
        self._config, self._create_prior = config, create_prior
        self._is_mid_stream = is_mid_stream
        self._reset_state()

    def _reset_state(self) -> None:
        self._reset_latents()
        self._occlusion_detector: OcclusionDetector | None = None
        self._pigment_detector = PigmentDetector()
        self._clarity: Image | None = None
        self._skin_level = self._persistence = 0.0

    def _reset_latents(self) -> None:
        self._estimator, self._prior = PolarizedGlareEstimator(), self._create_prior()
        self._latents: Latents[Image] | None = None

    def separate(self, crop: Crop, masks: FaceMasks) -> Separation:
        coarse = downsample_2x(crop.radiance)
        skin = _measure_skin(coarse, masks)
        level = float(skin.mean())
        if not 1 / MAX_EXPOSURE_STEP < (self._skin_level or level) / level < MAX_EXPOSURE_STEP:
            self._reset_latents()
        self._skin_level = level
        observation = self._observe_crop(crop, coarse, skin, masks)
        if not np.isfinite(observation.residual.sum()):
            self._reset_state()
            return Separation.create_unchanged(crop)

        residual = observation.residual
        step_count = (
            self._config.warm_start_step_count
            if self._is_mid_stream
            else self._config.initial_step_count
        )
        self._is_mid_stream = True
        self._prior.observe_frame(observation)
        start = self._latents or Latents(np.zeros_like(residual), residual)
        self._latents = run_sampler(
            start, range(step_count), self._prior.estimate_layers, StokesGuidance(observation)
        )
        if not np.isfinite(self._latents.transmission.sum()):
            self._reset_state()
            return Separation.create_unchanged(crop)
        return self._apply_guards(crop, skin, observation, self._latents)

    def _observe_crop(
        self, crop: Crop, coarse: Image, skin: Image, masks: FaceMasks
    ) -> Observation:
        noise: Image | float = 0.0
        if crop.angles is None:
            residual, coarse, polarized = crop.radiance / skin, coarse / skin, None
            clipped = downsample_2x(
                average_channels((crop.radiance > SATURATED).astype(np.float32))
            )
        else:
            split = self._estimator.measure_glare(
                crop.angles, masks, self._skin_level, crop.interval_s
            )
            detail = split.fine_residual - resize_planes(
                average_channels(split.residual), crop.radiance.shape
            )
            residual = clip_negative(
                resize_planes(split.residual / skin, crop.radiance.shape)
                + detail / self._skin_level
            )
            coarse, polarized = split.residual / skin, split.glare / skin
            clipped, noise = split.clipped, split.noise / self._skin_level**2
        self._occlusion_detector = self._occlusion_detector or OcclusionDetector(
            coarse, self._is_mid_stream
        )
        occlusion = self._occlusion_detector.detect_occlusion(coarse, masks, crop.interval_s)
        white = _compute_white(crop.illuminant, skin) if crop.is_colour else None
        developed_skin = skin / crop.illuminant.astype(np.float32).reshape(3, 1, 1)
        return Observation(
            residual,
            coarse,
            polarized,
            clipped,
            noise,
            occlusion,
            white,
            developed_skin,
            masks,
            crop.interval_s,
        )

    def _apply_guards(
        self, crop: Crop, skin: Image, observation: Observation, x: Latents[Image]
    ) -> Separation:
        """Gate the sampler's result, so that without glare the opacity is exactly 0."""
        masks, shape = observation.masks, crop.radiance.shape
        transmission, opacity = self._prior.filter_transmission(x), self._prior.opacity
        protected = np.broadcast_to(observation.occlusion, opacity.shape).astype(np.float32)
        if opacity.any() and masks.face.any():
            pigment = self._pigment_detector.detect_pigment(
                observation.coarse_residual, downsample_2x(x.reflection), masks, crop.interval_s
            )
            protected = np.maximum(protected, pigment)
        if protected.any():  # nothing is inferred there, but the measurement holds
            transmission = interpolate_linearly(
                transmission, observation.residual, resize_planes(protected, shape)
            )
            opacity = opacity * (1 - protected)
        is_persistent = False
        if observation.polarized is not None:
            measured = average_channels(observation.polarized)
            opacity = np.maximum(opacity, compute_opacity(measured, masks))
            is_persistent = self._track_persistence(measured, x.reflection, observation)
        if not opacity.any():
            self._clarity = None
            return Separation.create_unchanged(crop)

        clarity = estimate_lens_clarity(observation.coarse_residual[0], masks)
        if self._clarity is not None:
            rate = compute_smoothing_rate(crop.interval_s, CLARITY_TIME_CONSTANT_S)
            clarity = interpolate_linearly(self._clarity, clarity, rate)
        self._clarity = clarity
        if observation.clipped.any():
            darkest = (crop.radiance if crop.angles is None else crop.angles.min(0)).min(0)
            is_unseen = (downsample_2x(darkest) > SATURATED).astype(np.float32)
            transmission = smooth_unseen_eyes(transmission, is_unseen, masks)
        return Separation(
            transmission * skin,
            resize_planes(opacity * apply_linear_step(clarity, 0.1, 0.9), shape),
            is_persistent,
        )

    def _track_persistence(
        self, measured: Image, reflection: Image, observation: Observation
    ) -> bool:
        """True once a large area of hardly polarized glare has lasted for seconds."""
        is_unpolarized = downsample_2x(reflection[1]) > 0.3 + 8 * measured
        area_mm2 = np.count_nonzero(is_unpolarized) * observation.masks.mm_per_px**2
        rate = compute_smoothing_rate(observation.interval_s, PERSISTENT_TIME_CONSTANT_S)
        self._persistence += rate * (
            min(float(area_mm2) / PERSISTENT_AREA_MM2, 2) - self._persistence
        )
        return self._persistence > 1


def _measure_skin(coarse: Image, masks: FaceMasks) -> Image:
    """(3, 1, 1): the trimmed mean of the bare skin, without its shadows, rims and highlights."""
    samples = masks.sample_reference_skin(coarse)
    level = samples.sum(0)
    is_typical = (level >= compute_quantile(level, 0.2)) & (level <= compute_quantile(level, 0.9))
    skin: Image = samples[:, is_typical].mean(1) + SKIN_OFFSET
    return skin.reshape(3, 1, 1)


def _compute_white(illuminant: Image, skin: Image) -> Image:
    relative = illuminant.astype(np.float32).reshape(3, 1, 1) / skin
    white: Image = np.clip(relative / relative[0], *WHITE_RANGE)
    white[0] = 1
    return white
