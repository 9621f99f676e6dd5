"""The path of a frame, for files and the live camera alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from capture.frame import Box, Frame, Sensor
from pipeline.develop.balance import AutoGainWhiteBalance
from pipeline.develop.demosaic import demosaic_frame
from pipeline.develop.framing import get_full_roi
from pipeline.develop.noise import Denoiser
from pipeline.develop.rotation import rotate_frame, unrotate_box
from pipeline.develop.viewport import render_viewport
from pipeline.diagnostic_images import draw_layers
from pipeline.eyes import EyeLocator
from pipeline.face.networks import FaceNetworks
from pipeline.face.tracker import Face, FaceTracker
from pipeline.follow import FaceFollower, select_input_roi
from pipeline.options import PRESET_CONFIGS, Options
from pipeline.patches import composite_regions
from pipeline.regions import GlareRemover
from pipeline.result import DeferredResult, Result
from pipeline.timing import Stopwatch


class Pipeline:
    """Owns all state that lives from one frame to the next."""

    def __init__(self) -> None:
        _raise_malloc_trim_threshold()
        self._networks = FaceNetworks()
        self._error: Exception | None = None
        self._reset_state(rotation_deg=0)

    def _reset_state(self, rotation_deg: int) -> None:
        self._rotation_deg = rotation_deg
        self._balance, self._denoiser = AutoGainWhiteBalance(), Denoiser()
        self._tracker, self._remover = FaceTracker(self._networks), GlareRemover()
        self._follower, self._eye_locator = FaceFollower(), EyeLocator()

    def process(self, frame: Frame, options: Options) -> Result:
        return self.process_deferred(frame, options).render_result()

    def process_deferred(self, frame: Frame, options: Options) -> DeferredResult:
        """All stages but the last, which another thread may run."""
        self._error, stopwatch = None, Stopwatch()
        if options.rotation_deg != self._rotation_deg:
            self._reset_state(options.rotation_deg)
        frame = rotate_frame(frame, options.rotation_deg)
        is_raw = frame.sensor is not Sensor.ORDINARY  # a webcam has developed its image already
        is_developed = is_raw and not options.plain
        roi = select_input_roi(frame, options)
        image = demosaic_frame(frame, roi, self._denoiser if is_developed else None)
        stopwatch.record_lap("demosaic")
        mesh_interval = PRESET_CONFIGS[options.preset].mesh_interval_frames
        faces = self._run_guarded(lambda: self._tracker.track_faces(image, mesh_interval))
        if is_raw:
            landmarks = faces[0].landmarks if faces else None
            image = replace(
                image, illuminant=self._balance.update_gains(image, landmarks, frame.sensor)
            )
        colour_matrix = self._balance.get_colour_matrix(frame.sensor) if is_developed else None
        viewport = self._follower.update_viewport(frame, faces, options)
        render_image = partial(render_viewport, image, viewport, colour_matrix, options)
        stopwatch.record_lap("faces")
        regions = self._run_guarded(
            lambda: self._remover.remove_glare(frame, image, faces, options)
        )
        stopwatch.record_lap("pdprior")
        layers = draw_layers(frame, image, regions, options.float_layers) if options.layers else {}
        visible = viewport.get_covering_roi(roi).relative_to(roi)
        layers = {name: layer[visible.slices] for name, layer in layers.items()}
        before = render_image() if options.before else None
        head = self._eye_locator.locate_head(image, faces[0] if faces and options.before else None)
        to_output = viewport.get_output_transform(options.size_wh or roi.size_wh)
        stopwatch.record_lap("extras")
        patches = composite_regions(image, regions, options)
        stopwatch.record_lap("composite")
        image.pixels.flags.writeable = False  # the deferred result owns them from here on
        return DeferredResult(
            render_image,
            before,
            layers,
            tuple(_compute_face_box(face, frame, options.rotation_deg) for face in faces),
            any(region.separation.has_persistent_glare for region in regions),
            self._error,
            stopwatch.laps_ms,
            sum(bool(region.opacity.any()) for region in regions),
            patches,
            None if head is None else to_output @ head,
            viewport,
        )

    def _run_guarded[T](self, stage: Callable[[], list[T]]) -> list[T]:
        """After any error in tracking or removal, the call goes on with the unprocessed image."""
        try:
            return stage()
        except Exception as error:
            self._remover, self._error = GlareRemover(), error
            return []


def _compute_face_box(face: Face, frame: Frame, rotation_deg: int) -> Box:
    corners_xy = face.corners_xy / get_full_roi(frame).size_wh
    return unrotate_box(Box(*corners_xy.clip(0, 1).ravel().tolist()), rotation_deg)


def _raise_malloc_trim_threshold() -> None:
    """glibc keeps up to twice the largest block that it has seen freed, and returns the rest.

    By default it returns each frame's arrays, and faulting them in again takes 4 ms a frame.
    """
    np.empty(16 << 20, np.uint8)
