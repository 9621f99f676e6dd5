"""The regions of an image in which glare is removed, each with the state that it keeps."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from capture.frame import FPS, Frame, Image, InputError, Sensor
from pipeline import crop as cropping
from pipeline.crop import Crop, extract_crop
from pipeline.face.alignment import Grid, HeadAligner
from pipeline.face.masks import FaceMasks, draw_masks
from pipeline.face.tracker import Face
from pipeline.imaging import affine
from pipeline.imaging.filters import downsample_2x, interpolate_linearly, resize_planes
from pipeline.imaging.image import DemosaicedImage
from pipeline.options import PRESET_CONFIGS, Options, Preset, PresetConfig, Prior, Region
from pipeline.pdprior.combined_prior import CombinedPrior
from pipeline.pdprior.learned_prior import LearnedPrior
from pipeline.pdprior.learned_prior_grid import PRIOR_MM_PER_PX, PRIOR_SIZE_WH, PRIOR_TOP_MM
from pipeline.pdprior.live import LiveSeparator
from pipeline.pdprior.observation import LivePrior
from pipeline.pdprior.separation import Separation, Separator
from pipeline.pdprior.untrained_prior import UntrainedPrior
from pipeline.timing import compute_smoothing_rate

CROP_SIZE_MM = (144, 66)  # both lenses and a border of skin
CROP_TOP_MM = -27.0
MAX_UPSAMPLING = 1.25  # crop pixels for each image pixel; more would add no detail
MAX_MM_PER_PX = 0.6  # for a small face too, since the filters' radii assume it
REDRAW_DISTANCE_MM = 0.7  # the masks are redrawn once the landmarks have moved this far on the head
MAX_SCALE_CHANGE = 1.5  # a face whose size changes by this factor gets a new crop
FADE_DURATION_S = 0.2
LANDMARK_TIME_CONSTANT_S = 0.16
BORDER_FEATHER_MM = 3.0  # the mask falls to 0 at the crop's edge, which a tilted head can cross
MAX_FRAME_INTERVAL_S = 0.25  # a longer gap between frames counts as this long
NEEDS_POLARIZATION = "needs a polarization camera, and this image is an ordinary one"


@dataclass(frozen=True)
class RegionResult:
    crop: Crop
    separation: Separation
    mask: Image  # (rows, columns) in [0, 1]: where the crop may change the image

    @property
    def opacity(self) -> Image:
        opacity: Image = self.mask * self.separation.opacity
        return opacity

    def composite_into(self, image: DemosaicedImage, options: Options) -> None:
        is_paper = options.preset is Preset.PAPER
        cropping.composite_crop(
            image,
            self.crop,
            self.separation.transmission,
            options.strength * self.opacity,
            cropping.compute_gain_change if is_paper else cropping.compute_guided_change,
            PRESET_CONFIGS[options.preset].is_cubic,
        )


class LensRegion:
    """The eyeglass region of one face."""

    def __init__(
        self,
        image: DemosaicedImage,
        face: Face,
        options: Options,
        sensor: Sensor,
        is_mid_stream: bool,
    ) -> None:
        self._options, self._sensor = options, sensor
        self._fade = 1 / (FADE_DURATION_S * FPS) if is_mid_stream else 1.0
        self._restart_region(image, face, is_mid_stream)

    def _restart_region(self, image: DemosaicedImage, face: Face, is_mid_stream: bool) -> None:
        self._head = HeadAligner(image, face.landmarks)
        self._px_per_mm = affine.get_scale(self._head.to_frame)
        self._grid = _choose_grid(self._options, self._px_per_mm)
        self._separator = _create_separator(self._options, self._sensor, is_mid_stream)
        self._landmarks_mm, self._landmark_age_s = self._convert_to_head(face), 0.0
        self._draw_masks()

    def _draw_masks(self) -> None:
        self._drawn_mm = self._landmarks_mm
        self._masks = draw_masks(self._drawn_mm, self._grid.halve_resolution())
        self._mask = resize_planes(self._masks.lenses, self._grid.size_wh[::-1])
        if self._options.preset is not Preset.PAPER:
            ramp = np.arange(0, 1, self._grid.mm_per_px / BORDER_FEATHER_MM)[:, None]
            for edge in (self._mask, self._mask[::-1], self._mask.T, self._mask.T[::-1]):
                edge[: len(ramp)] *= ramp

    def track_face(self, image: DemosaicedImage, face: Face | None, interval_s: float) -> bool:
        """Move to the next frame. False once the face is gone and the effect has faded out."""
        is_aligned = self._head.align_frame(
            image, face.landmarks if face and face.has_new_landmarks else None, interval_s
        )
        if face is None:
            self._fade -= interval_s / FADE_DURATION_S
            return is_aligned and self._fade > 0.01
        self._fade = min(1, self._fade + interval_s / FADE_DURATION_S)
        self._landmark_age_s += interval_s
        scale_change = affine.get_scale(self._head.to_frame) / self._px_per_mm
        if not (is_aligned and 1 / MAX_SCALE_CHANGE < scale_change < MAX_SCALE_CHANGE):
            self._restart_region(image, face, is_mid_stream=True)
        elif face.has_new_landmarks:
            rate = compute_smoothing_rate(self._landmark_age_s, LANDMARK_TIME_CONSTANT_S)
            self._landmarks_mm = interpolate_linearly(
                self._landmarks_mm, self._convert_to_head(face), rate
            )
            self._landmark_age_s = 0.0
            if np.abs(self._landmarks_mm - self._drawn_mm)[:, :2].mean() > REDRAW_DISTANCE_MM:
                self._draw_masks()
        return True

    def remove_glare(self, frame: Frame, image: DemosaicedImage, interval_s: float) -> RegionResult:
        to_frame = self._head.to_frame @ self._grid.to_mm
        is_antialiased = self._options.preset is not Preset.PAPER
        crop = extract_crop(frame, image, to_frame, self._grid.size_wh, interval_s, is_antialiased)
        if self._sensor is not Sensor.ORDINARY and crop.angles is None:  # it has left the image
            return RegionResult(crop, Separation.create_unchanged(crop), self._mask)
        return RegionResult(
            crop, self._separator.separate(crop, self._masks), self._mask * self._fade
        )

    def _convert_to_head(self, face: Face) -> Image:
        to_mm = affine.invert_matrix(self._head.to_frame)
        depth_mm = face.landmarks[:, 2] * affine.get_scale(to_mm)
        return np.column_stack([affine.transform_points(to_mm, face.landmarks[:, :2]), depth_mm])


class FullFrameRegion:
    """The whole image, for reflections in windows and showcases."""

    def __init__(self, options: Options, sensor: Sensor) -> None:
        self._separator = _create_separator(options, sensor, is_mid_stream=False)

    def remove_glare(self, frame: Frame, image: DemosaicedImage, interval_s: float) -> RegionResult:
        to_frame = affine.create_translation(image.roi.x, image.roi.y)
        crop = extract_crop(frame, image, to_frame, image.roi.size_wh, interval_s)
        mask = np.ones_like(crop.radiance[0])
        if crop.angles is None:  # the image is too small to demosaic
            return RegionResult(crop, Separation.create_unchanged(crop), mask)
        masks = FaceMasks.create_faceless(downsample_2x(mask).shape)
        return RegionResult(crop, self._separator.separate(crop, masks), mask)


def _uses_learned_prior(options: Options) -> bool:
    is_live = options.preset is not Preset.PAPER
    return is_live and options.prior is Prior.LEARNED and options.region is Region.LENSES


def _choose_grid(options: Options, px_per_mm: float) -> Grid:
    if _uses_learned_prior(options):
        return Grid(PRIOR_SIZE_WH, PRIOR_MM_PER_PX, PRIOR_TOP_MM)
    useful_mm_per_px = min(1 / (MAX_UPSAMPLING * px_per_mm), MAX_MM_PER_PX)
    mm_per_px = max(PRESET_CONFIGS[options.preset].min_mm_per_px, useful_mm_per_px)
    width, height = (4 * round(side_mm / mm_per_px / 4) for side_mm in CROP_SIZE_MM)
    return Grid((width, height), mm_per_px, CROP_TOP_MM)


def _create_separator(options: Options, sensor: Sensor, is_mid_stream: bool) -> Separator:
    if sensor is Sensor.ORDINARY and options.region is Region.FRAME:
        raise InputError(f"Treating the whole frame {NEEDS_POLARIZATION}. Use --region lenses.")
    if sensor is Sensor.ORDINARY and options.preset is Preset.PAPER:
        raise InputError(f"The paper preset {NEEDS_POLARIZATION}. Choose another preset.")
    if options.preset is Preset.PAPER:
        from pipeline.pdprior.paper.crop_separator import CropSeparator

        return CropSeparator(options.paper)
    config = PRESET_CONFIGS[options.preset]
    if not _uses_learned_prior(options):
        return LiveSeparator(config, UntrainedPrior, is_mid_stream)
    return LiveSeparator(config, partial(create_learned_prior, config, sensor), is_mid_stream)


def create_learned_prior(config: PresetConfig, sensor: Sensor) -> LivePrior:
    if sensor is Sensor.ORDINARY:
        return LearnedPrior(config.webcam_interval_s)
    return CombinedPrior(LearnedPrior(config.polarization_interval_s))


class GlareRemover:
    """Keeps a region for each tracked face, until the face is lost or the options change."""

    def __init__(self) -> None:
        self._last_time_s = 0.0
        self._reset_regions(None)

    def _reset_regions(self, configuration: object) -> None:
        self._lenses: dict[int, LensRegion] = {}
        self._full_frame: FullFrameRegion | None = None
        self._configuration = configuration

    def remove_glare(
        self, frame: Frame, image: DemosaicedImage, faces: list[Face], options: Options
    ) -> list[RegionResult]:
        elapsed_s, self._last_time_s = frame.time_s - self._last_time_s, frame.time_s
        interval_s = min(elapsed_s, MAX_FRAME_INTERVAL_S) if elapsed_s > 0 else 1 / FPS
        is_untrained = options.prior is Prior.UNTRAINED and options.preset is not Preset.PAPER
        has_no_evidence = (
            is_untrained and frame.sensor is Sensor.ORDINARY and options.region is Region.LENSES
        )
        if has_no_evidence or (options.strength == 0 and not options.layers):
            self._reset_regions(None)
            return []
        extent = image.roi if options.region is Region.FRAME else frame.pixels.shape
        configuration = options.preset, is_untrained, options.paper, frame.sensor, extent
        is_mid_stream = configuration == self._configuration  # a first frame is not faded in
        if not is_mid_stream:
            self._reset_regions(configuration)

        if options.region is Region.FRAME:
            self._full_frame = self._full_frame or FullFrameRegion(options, frame.sensor)
            return [self._full_frame.remove_glare(frame, image, interval_s)]
        faces_by_id = {face.track_id: face for face in faces}
        for track_id, region in list(self._lenses.items()):
            face = faces_by_id.get(track_id)
            is_replaced = face is None and faces_by_id.keys() - self._lenses.keys()
            if is_replaced or not region.track_face(image, face, interval_s):
                del self._lenses[track_id]
        for track_id in faces_by_id.keys() - self._lenses.keys():
            face = faces_by_id[track_id]
            self._lenses[track_id] = LensRegion(image, face, options, frame.sensor, is_mid_stream)
        return [region.remove_glare(frame, image, interval_s) for region in self._lenses.values()]
