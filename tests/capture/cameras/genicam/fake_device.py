"""The fake camera's firmware as a `GenICamDevice`, without a network."""

from collections import deque

import numpy as np

from capture.cameras.genicam.device import FeatureLimits, GenICamError, StreamBuffer
from tests.support.fake_camera.features import FEATURES
from tests.support.fake_camera.firmware import Conditions, Firmware


class FakeGenICamDevice:
    """`extra` holds read-only features. Buffers in `pending_buffers` are received first."""

    def __init__(self, size_wh=(64, 48), missing=(), extra=(), **conditions):
        mosaics = np.full((1, *size_wh[::-1]), 8000, np.uint16)
        self.firmware = Firmware(mosaics, Conditions(**conditions))
        self.missing, self.extra = missing, dict(extra)
        self.pending_buffers, self.dequeued_count, self.close_state = deque(), 0, None

    def has_feature(self, feature):
        return feature not in self.missing and (feature in FEATURES or feature in self.extra)

    def get_feature(self, feature):
        value = self.extra[feature] if feature in self.extra else self.firmware.read(feature)
        return str(value).lower() if isinstance(value, bool) else str(value)

    def set_feature(self, feature, value):
        parse = {"Integer": int, "Float": float, "Boolean": "true".__eq__}
        if not self.firmware.write(feature, parse.get(FEATURES[feature].kind, str)(value)):
            raise GenICamError("access denied")

    def get_limits(self, feature):
        limits = (*FEATURES[feature].limits, 0)[:3]
        return FeatureLimits(*(self.firmware.read(x) if isinstance(x, str) else x for x in limits))

    def get_unit(self, feature):
        return FEATURES[feature].unit

    def get_enum_entries(self, feature):
        if feature == "PixelFormat":
            return list(self.firmware.conditions.formats)
        return list(FEATURES[feature].entries)

    def execute_command(self, feature):
        self.firmware.write(feature, 1)

    def receive_buffer(self, timeout_s):
        if self.pending_buffers:
            data = self.pending_buffers.popleft()
        elif timeout_s and self.firmware.free_running and not self.firmware.conditions.failure:
            data = np.frombuffer(
                self.firmware.get_frame_bytes(0, dict(self.firmware.settings)), np.uint8
            )
        else:
            return None
        self.dequeued_count += 1
        return StreamBuffer(data, self._release_buffer)

    def _release_buffer(self):
        self.dequeued_count -= 1

    def open_stream(self):
        pass

    def close_stream(self):
        pass

    def close(self):
        self.close_state = "closed"

    def close_without_waiting(self):
        self.close_state = "closed without waiting"


class LinearGainDevice(FakeGenICamDevice):
    """A camera whose `Gain` is a factor from 1 to 251 with no unit, like Baumer's."""

    def get_feature(self, feature):
        value = super().get_feature(feature)
        return str(10 ** (float(value) / 20)) if feature == "Gain" else value

    def set_feature(self, feature, value):
        gain_db = feature == "Gain" and str(20 * np.log10(float(value)))
        super().set_feature(feature, gain_db or value)

    def get_limits(self, feature):
        return FeatureLimits(1, 251, 0) if feature == "Gain" else super().get_limits(feature)

    def get_unit(self, feature):
        return ""
