"""The live engine's thread-safe interface, for the tray app and `run`."""

import dataclasses
import logging
import threading
from collections.abc import Mapping
from typing import Any, Self

from app import settings
from app.live.config import EngineConfig
from app.live.loop import POLL_INTERVAL_S, EngineLoop
from app.live.output.backends import (
    VirtualCameraFactory,
    get_virtual_camera_name,
    open_virtual_camera,
)
from app.live.stats import OutputStats
from app.live.subprocess_tasks import SubprocessTask, discover_cameras
from app.log import DeduplicatingLogger
from app.session.macos import prevent_app_nap
from app.session.monitor import SessionMonitor
from app.settings import DebouncedSettingsWriter, apply_changes
from capture.frame import CameraInfo, Encoding, Sensor
from pipeline.options import PaperOptions
from ui.contract import CameraState, Preview, Settings, Status

SHUTDOWN_TIMEOUT_S = 10.0  # a hung pipeline must not prevent the app from quitting

log = logging.getLogger(__name__)


class LiveEngine:
    """A `ui.contract.Engine` whose thread runs inside a `with` block.

    `overrides` replace saved settings for this run; values of None are ignored. They are never
    saved, but a later change of the same key is. `assumes_reader` opens the source where readers
    are undetectable, without `set_camera_started`.
    """

    def __init__(
        self,
        overrides: Mapping[str, object] | None = None,
        *,
        encoding: Encoding | None = None,
        paper: PaperOptions | None = None,
        assumes_reader: bool = False,
        open_device: VirtualCameraFactory = open_virtual_camera,
    ) -> None:
        saved = settings.load_settings()
        changes = {key: value for key, value in (overrides or {}).items() if value is not None}
        prefers_saved_source = changes.get("source") == "auto" and saved.source != "auto"
        self._config = EngineConfig(
            apply_changes(saved, changes),
            preferred_source=saved.source if prefers_saved_source else None,
            encoding=encoding,
            paper=paper or PaperOptions(),
            assumes_reader=assumes_reader,
        )
        self.stats = OutputStats()
        self._loop = EngineLoop(self._config, open_device, self.stats)
        self._cameras: tuple[CameraInfo, ...] = ()
        self._camera_discovery = SubprocessTask(discover_cameras, self._set_cameras)
        self._settings_writer = DebouncedSettingsWriter()
        self._session = SessionMonitor(lambda: self._status.camera is CameraState.ON)
        self._config_lock = threading.Lock()
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name="engine", daemon=True)
        self._publish_status(self._config)

    def __enter__(self) -> Self:
        prevent_app_nap()
        threading.Thread(
            target=self._session.run, args=[self._stop_event], name="session", daemon=True
        ).start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join(SHUTDOWN_TIMEOUT_S)
        self._settings_writer.flush()

    @property
    def settings(self) -> Settings:
        return self._config.settings

    @property
    def status(self) -> Status:
        return self._status

    @property
    def preview(self) -> Preview | None:
        return self._loop.preview if self._config.preview_visible else None

    def update_settings(self, /, **changes: object) -> None:
        with self._config_lock:
            updated = apply_changes(self.settings, changes)
            preferred_source = None if "source" in changes else self._config.preferred_source
            keeps_start = updated.camera_enabled and updated.output is self.settings.output
            self._config = dataclasses.replace(
                self._config,
                settings=updated,
                preferred_source=preferred_source,
                camera_started=self._config.camera_started and keeps_start,
            )
            self._settings_writer.schedule_save({key: getattr(updated, key) for key in changes})

    def set_preview_visible(self, is_visible: bool) -> None:
        self._update_config(preview_visible=is_visible)

    def set_camera_started(self, is_started: bool) -> None:
        if is_started and not self.settings.camera_enabled:
            self.update_settings(camera_enabled=True)
        self._update_config(camera_started=is_started)

    def set_demo_sensor(self, sensor: Sensor | None) -> None:
        self._update_config(demo_sensor=sensor)

    def find_cameras(self) -> None:
        self._camera_discovery.request_run(get_virtual_camera_name(self.settings.output))

    def measure_presets(self) -> None:
        self._update_config(profile_presets=True)

    def _update_config(self, **changes: Any) -> None:
        with self._config_lock:
            self._config = dataclasses.replace(self._config, **changes)

    def _poll_session(self) -> None:
        if self._session.poll_away():
            self._update_config(is_user_away=True, camera_started=False)
        elif self._config.is_user_away:
            self._update_config(is_user_away=False)

    def _set_cameras(self, cameras: tuple[CameraInfo, ...]) -> None:
        self._cameras = cameras

    def _publish_status(self, config: EngineConfig) -> None:
        settings_error = self._settings_writer.error_message
        self._status = self._loop.build_status(config, self._cameras, settings_error)

    def _run_loop(self) -> None:
        error_log = DeduplicatingLogger(log)
        while not self._stop_event.is_set():
            try:
                self._poll_session()
                config = self._config
                self._loop.run_iteration(config)
                self._camera_discovery.poll_worker()
                self._publish_status(config)
                self._loop.wait_for_messages()
            except Exception as error:  # the output process keeps sending while this one retries
                error_log.log_error("The engine failed.", error)
                self._stop_event.wait(POLL_INTERVAL_S)
        for reaper in self._loop.close() + self._camera_discovery.stop():
            reaper.join()
