"""Decides when the source may be open."""

import math
import time

from app.live.config import EngineConfig
from ui.contract import CameraState

SOURCE_IDLE_TIMEOUT_S = 1.2  # the source outlasts its last reader, in case another one follows


class CameraPolicy:
    def __init__(self) -> None:
        self._last_demand_s = -math.inf
        self._was_started = False

    def update_state(self, config: EngineConfig, has_reader: bool | None) -> CameraState:
        """Return the state that the source must be in. `has_reader` is None if undetectable."""
        is_stop_requested = self._was_started and not config.camera_started
        self._was_started = config.camera_started
        if not config.settings.camera_enabled:
            self._last_demand_s = -math.inf
            return CameraState.DISABLED
        if has_reader is None:
            is_started = config.camera_started or config.assumes_reader or config.settings.always_on
            is_output_needed = is_started and not config.is_user_away
        else:  # a call continues behind a locked screen
            is_output_needed = has_reader or config.settings.always_on
        if is_output_needed or (config.preview_visible and not config.is_user_away):
            self._last_demand_s = time.monotonic()
        elif config.is_user_away or is_stop_requested:
            self._last_demand_s = -math.inf
        if time.monotonic() < self._last_demand_s + SOURCE_IDLE_TIMEOUT_S:
            return CameraState.ON
        return CameraState.STOPPED if has_reader is None else CameraState.STANDBY
