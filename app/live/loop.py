"""The engine thread's loop: the newest frame from capture, through the pipeline, to the output."""

import functools
import itertools
import logging
import threading
import time
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from typing import TYPE_CHECKING

from app.live.camera_policy import CameraPolicy
from app.live.capture.client import CaptureClient, SourceSwitcher
from app.live.config import EngineConfig
from app.live.ipc import SharedMemoryFullError
from app.live.output.backends import VirtualCameraFactory
from app.live.output.client import OutputClient
from app.live.output.worker import STARTING_TEXT
from app.live.stats import OutputStats
from app.log import DeduplicatingLogger
from app.settings import format_size
from capture.frame import CameraInfo, Sensor
from pipeline.options import Preset
from ui.contract import CameraState, Preview, State, Status

if TYPE_CHECKING:
    from app.live.processing.adaptive_pipeline import AdaptivePipeline

POLL_INTERVAL_S = 0.1  # the longest wait for a message, and so for a new config to take effect
PROCESSING_FAILED_MESSAGE = "The camera's frames cannot be processed: run `pdprior-cam doctor`."
SCREEN_LOCKED_TEXT = "The camera is off while the screen is locked."
NO_SOURCE_TEXTS = {
    CameraState.STANDBY: STARTING_TEXT,  # a reader sees it only while the source opens
    CameraState.STOPPED: 'The camera is off. Choose "Start camera" in the tray menu or the window.',
    CameraState.DISABLED: 'The camera is off. Switch "Camera on" in the tray menu or the window.',
}


@dataclass(frozen=True)
class _FrameSummary:
    """The outcome of processing one frame. The defaults stand for no frame."""

    source_name: str = ""
    error_message: str = ""
    is_polarized: bool = False
    preset: Preset = Preset.BALANCED
    preset_note: str = ""
    prior_note: str = ""
    is_removing: bool = True
    is_overloaded: bool = False
    face_count: int = 0
    has_persistent_glare: bool = False
    frame_time_ms: dict[Preset, float] = field(default_factory=dict)


class EngineLoop:
    """Owns the capture and output clients. No process starts before `run_iteration`."""

    def __init__(
        self, config: EngineConfig, open_device: VirtualCameraFactory, stats: OutputStats
    ) -> None:
        self.preview: Preview | None = None
        self._stats = stats
        self._output = OutputClient(open_device, config.output_config, stats)
        self._sources = SourceSwitcher()
        self._policy, self._camera_state = CameraPolicy(), CameraState.STANDBY
        self._processed_client: CaptureClient | None = None  # the origin of the pipeline's state
        self._last_frame = _FrameSummary()
        self._preview_ids = itertools.count(1)
        self._error_log = DeduplicatingLogger(logging.getLogger(__name__))

    @functools.cached_property
    def _pipeline(self) -> AdaptivePipeline:
        """Imported on first use, while the capture process starts on another core."""
        from app.live.processing.adaptive_pipeline import AdaptivePipeline

        return AdaptivePipeline()

    def run_iteration(self, config: EngineConfig) -> None:
        self._output.poll_worker(config.output_config)
        self._camera_state = self._policy.update_state(config, self._output.status.has_reader)
        specs = config.build_source_specs() if self._camera_state is CameraState.ON else []
        self._sources.update_sources(specs, config.demo_spec if config.preview_visible else None)
        active = self._sources.active
        if active is None and config.is_user_away and self._camera_state is CameraState.STOPPED:
            self._output.show_placeholder(SCREEN_LOCKED_TEXT)
        elif active is None:
            self._output.show_placeholder(NO_SOURCE_TEXTS[self._camera_state])
        elif active.error:
            self._output.show_placeholder(active.error.message)
        client = self._sources.preview_fallback or active
        previous = self._processed_client
        if previous and (client is not previous or not previous.source_name):
            self._reset_pipeline()
        if not config.preview_visible or client is None or client.error:
            self.preview = None
        if client:
            self._process_frame(client, config)

    def wait_for_messages(self) -> None:
        wait(self._output.connections + self._sources.connections, POLL_INTERVAL_S)

    def build_status(
        self, config: EngineConfig, cameras: tuple[CameraInfo, ...], settings_error: str
    ) -> Status:
        active, output, frame = self._sources.active, self._output.status, self._last_frame
        source_error = active.error.message if active and active.error else frame.error_message
        if source_error or output.error_message:
            state = State.ATTENTION
        elif active:
            state = State.LIVE if config.settings.enabled else State.OFF
        else:
            state = State.IDLE
        is_streaming = self._processed_client is not None
        fps, latency_ms = self._stats.compute_fps_and_latency_ms() if is_streaming else (0.0, 0.0)
        return Status(
            state=state,
            source=frame.source_name,
            polarization=frame.is_polarized,
            preset=frame.preset if is_streaming else config.settings.preset,
            preset_note=frame.preset_note,
            prior_note=frame.prior_note,
            removing=frame.is_removing,
            strength=config.effective_strength,
            size=format_size(output.size_wh),
            fps=fps,
            delay_ms=latency_ms,
            frames=self._stats.frame_count,
            lost=self._stats.dropped_count,
            device=output.device_name,
            reading=output.has_reader,
            faces=frame.face_count,
            stubborn_glare=frame.has_persistent_glare,
            source_problem=source_error,
            output_problem=output.error_message,
            settings_problem=settings_error,
            demo_standing_in=self._sources.preview_fallback is not None,
            cameras=cameras,
            cost_ms=frame.frame_time_ms,
            camera=self._camera_state,
            camera_started=config.camera_started,
            overloaded=frame.is_overloaded,
            manual_lens=bool(active and active.has_manual_lens),
        )

    def close(self) -> list[threading.Thread]:
        """Stop the workers and discard the retained frames. Join the threads to await the exits."""
        self.preview = None
        self.__dict__.pop("_pipeline", None)
        return self._output.stop() + self._sources.close()

    def _process_frame(self, client: CaptureClient, config: EngineConfig) -> None:
        output = self._output.status
        # Profiling switches presets. `always_on` is set for a reader that is not detected.
        may_have_reader = not self._output.is_known_unread or config.settings.always_on
        try:
            pipeline = self._pipeline
            if (frame := client.acquire_frame()) is None:
                return
            self._processed_client = client
            result = pipeline.process_frame(
                frame,
                config.build_pipeline_options(output.size_wh),
                config.settings.step_down,
                config.profile_presets and config.preview_visible and not may_have_reader,
            )
            is_active = client is self._sources.active  # the preview fallback is never output
            if is_active and pipeline.is_trial:  # not sent, since a reader is detected 0.2 s late
                latency_ms = 1000 * (time.monotonic() - frame.time_s)
                self._stats.record_frame(latency_ms, dropped_count=0, is_delivered=False)
            elif is_active:
                self._stats.dropped_count += client.dropped_count
                self._output.send_frame(result.image, frame.time_s)
        except Exception as error:  # outside glare removal, so there is no unprocessed image either
            self._error_log.log_error("The frame could not be processed.", error)
            is_explained = isinstance(error, SharedMemoryFullError)
            error_message = str(error) if is_explained else PROCESSING_FAILED_MESSAGE
            self._output.show_placeholder(error_message)
            self._last_frame = _FrameSummary(client.source_name, error_message)
            client.release_frame(None)
            return
        client.release_frame(next(iter(result.faces), None))
        if result.before is not None:
            self.preview = Preview(
                next(self._preview_ids), result.before, result.image, result.head_to_image
            )
        self._last_frame = _FrameSummary(
            source_name=client.source_name,
            is_polarized=frame.sensor is not Sensor.ORDINARY,
            preset=pipeline.preset,
            preset_note=pipeline.preset_note,
            prior_note=pipeline.prior_note,
            is_removing=pipeline.is_removing,
            is_overloaded=pipeline.is_overloaded,
            face_count=len(result.faces),
            has_persistent_glare=result.has_persistent_glare,
            frame_time_ms=dict(pipeline.profiler.frame_time_ms),
        )

    def _reset_pipeline(self) -> None:
        self._pipeline.reset_state()
        self._processed_client = None
        self._last_frame = _FrameSummary(frame_time_ms=self._last_frame.frame_time_ms)
