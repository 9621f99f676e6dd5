"""`Pipeline` for live video: preset fallback, profiling, and background loading of `paper`."""

import ctypes
import dataclasses
import gc
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import override

import cv2
import numpy as np

from app import paper_extra
from app.live.processing.preset_controller import PresetController, PresetProfiler
from app.log import DeduplicatingLogger
from capture.frame import Frame, Sensor
from pipeline.options import Options, Preset, Prior, Region
from pipeline.pipeline import Pipeline
from pipeline.result import Result

NEEDS_POLARIZATION_NOTE = "The paper preset needs a polarization camera: choose another preset."
PASSTHROUGH_NOTE = (
    "The untrained prior has nothing to measure with an ordinary camera, so the image is passed "
    "through. Choose the learned prior."
)
TOO_SLOW_NOTE = "The {} preset would drop frames. It comes back when this computer is less busy."
# While torch loads. At the default 5 ms, each NumPy call of a frame would wait 5 ms for the GIL.
GIL_SWITCH_INTERVAL_S = 0.0001

log = logging.getLogger(__name__)


class AdaptivePipeline:
    """Its public attributes describe the last processed frame."""

    def __init__(self) -> None:
        self.preset = Preset.BALANCED
        self.preset_note = ""  # why `preset` differs from the requested one
        self.prior_note = ""  # why the requested prior leaves the image unchanged
        self.is_removing = True  # False if load or an error bypassed glare removal
        self.is_overloaded = False  # load is the only cause of `preset_note`
        self.is_trial = False  # the profiler chose a preset other than `preset`
        self.profiler = PresetProfiler()
        self._has_face = False  # only a frame with a face can be timed
        self._profiler_key: object = None  # the workload that `profiler` has measured
        cv2.setNumThreads(1)  # idle OpenCV threads busy-wait on the meeting app's cores
        self._pipeline = Pipeline()
        self._error_log = DeduplicatingLogger(log)
        self._controller = PresetController(self.preset)
        self._paper_loader: PaperLoader | None = None

    def process_frame(
        self, frame: Frame, options: Options, step_down: bool, profile_presets: bool
    ) -> Result:
        """Process `frame` with `options.preset`, or with `step_down`, a cheaper one under load.

        With `profile_presets`, each unmeasured live preset first runs for about a second,
        while a face is in view.
        """
        note = self._prepare_paper(frame, options) if options.preset is Preset.PAPER else ""
        target_preset = Preset.BALANCED if note else options.preset
        if target_preset is not self._controller.requested_preset or not step_down:
            self._controller = PresetController(target_preset)
        profiler_key = frame.sensor, frame.pixels.shape, options.size_wh, options.prior
        if profiler_key != self._profiler_key:
            self._profiler_key, self.profiler = profiler_key, PresetProfiler()
        preset = self._controller.preset
        self.preset = preset or Preset.FAST
        strength = options.strength if preset else 0.0
        can_profile = profile_presets and strength and self._has_face
        trial_preset = self.profiler.next_unmeasured if can_profile else None
        options = dataclasses.replace(
            options, preset=trial_preset or self.preset, strength=strength
        )

        start_s = time.perf_counter()
        result = self._pipeline.process(frame, options)
        frame_time_s = time.perf_counter() - start_s

        # A trial frame, or one at a requested strength of 0, does not measure `preset`.
        if not trial_preset and (strength or not preset):
            self._controller.record_frame(frame_time_s, start_s)
        if self._controller.preset is not preset and step_down:
            log.info("Now using %s.", self._controller.preset or "the unprocessed image")
        if result.error:
            message = "Glare removal failed, so the unprocessed image is sent."
            self._error_log.log_error(message, result.error)
        elif strength and result.faces:
            self.profiler.record_frame(options.preset, result, 1000 * frame_time_s)
        self._has_face = bool(result.faces) and not result.error
        self.is_trial = options.preset is not self.preset
        self.is_removing = bool(preset) and not result.error
        load_note = "" if preset is target_preset else TOO_SLOW_NOTE.format(target_preset)
        self.preset_note, self.is_overloaded = note or load_note, bool(load_note and not note)
        is_passthrough = frame.sensor is Sensor.ORDINARY and options.prior is Prior.UNTRAINED
        self.prior_note = PASSTHROUGH_NOTE if is_passthrough else ""
        return result

    def reset_state(self) -> None:
        """Discard all that the pipeline retains from earlier frames."""
        self._pipeline = Pipeline()

    def _prepare_paper(self, frame: Frame, options: Options) -> str:
        """Start loading `paper` if needed. Return why it cannot process `frame`, or ""."""
        if frame.sensor is Sensor.ORDINARY:
            return NEEDS_POLARIZATION_NOTE
        if self._paper_loader is None:
            if not paper_extra.is_installed():
                return paper_extra.INSTALL_HINT
            self._paper_loader = PaperLoader(options)
            self._paper_loader.start()
        return self._paper_loader.unavailable_reason


class PaperLoader(threading.Thread):
    """Runs `paper` on one small frame, which imports and warms up all that it needs."""

    def __init__(self, options: Options) -> None:
        super().__init__(name="paper", daemon=False)  # Python must not exit while torch imports
        self.unavailable_reason = "The paper preset is loading."  # empty once it is ready
        self._options = dataclasses.replace(options, region=Region.FRAME, strength=1, size_wh=None)

    @override
    def run(self) -> None:
        frame = Frame(np.full((4, 64, 64, 3), 100, np.uint8), Sensor.COLOUR)
        with _limit_gil_stalls():
            _preload_libtorch()
            error = Pipeline().process(frame, self._options).error
        if error:
            log.warning("The paper preset cannot run, so balanced stays in use: %s", error)
        self.unavailable_reason = f"The paper preset cannot run. {error}" if error else ""


@contextmanager
def _limit_gil_stalls() -> Iterator[None]:
    """Shorten the GIL switch interval, and exclude new objects from garbage collection for good.

    A collection that traverses torch's objects blocks every thread for several frames.
    """
    previous_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_S)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(previous_interval_s)


def _preload_libtorch() -> None:
    """Load libtorch through ctypes, which releases the GIL during `dlopen`; `import` does not."""
    if sys.platform == "linux" and (torch_spec := find_spec("torch")) and torch_spec.origin:
        library_path = Path(torch_spec.origin).parent / "lib" / "libtorch_cpu.so"
        ctypes.CDLL(None).dlopen(bytes(library_path), os.RTLD_NOW)
