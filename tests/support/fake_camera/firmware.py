"""The camera's feature logic and frame generation, independent of the transport."""

import copy
from dataclasses import dataclass

from tests.support.fake_camera import sensor
from tests.support.fake_camera.features import ALL_FORMATS, FEATURES

LOCKED_WHILE_RUNNING = {"Width", "Height", "PixelFormat", "ReverseX", "ReverseY"}
WRITE_PRECONDITIONS = {
    "ExposureTime": ("ExposureAuto", "Off"),
    "Gain": ("GainAuto", "Off"),
    "BalanceRatio": ("BalanceWhiteAuto", "Off"),
    "Gamma": ("GammaEnable", True),
    "AcquisitionFrameRate": ("AcquisitionFrameRateEnable", True),
}
"""Each key is writable only while the given (feature, value) holds."""


@dataclass(frozen=True)
class Conditions:
    """The properties of the camera and its environment that a test may change."""

    failure: str | None = None  # "unplugged", "busy", "stalled" or "incomplete"
    brightness: float = 1.0  # factor on the radiance of the played frames
    noise: bool = False  # send `sensor.make_noise`, regardless of exposure
    model: str = "PHX050S-Q"
    formats: tuple = ("RGB8", "Mono8", "BayerRG8", "BayerRG12p", "BayerRG16")
    link_mbit_per_s: int = 1000
    path_mtu: int = 9000  # larger packets are dropped, as by a switch without jumbo frames


class Firmware:
    def __init__(self, mosaics, conditions):
        self.mosaics, self.conditions = mosaics, conditions
        self._cache_key, self._cache = None, {}
        self.power_on()

    def power_on(self):
        self.settings = {
            name: copy.copy(feature.initial_value) for name, feature in FEATURES.items()
        }
        self.running = False

    def read(self, name):
        if name not in FEATURES:
            return self._get_read_only_values()[name]
        selector = FEATURES[name].selector
        return self.settings[name][self.settings[selector]] if selector else self.settings[name]

    def write(self, name, value):
        """Write a feature, and return whether the camera accepted `value`."""
        if not self._is_valid_write(name, value):
            return False
        if name in ("AcquisitionStart", "AcquisitionStop"):
            self.running = name == "AcquisitionStart"
        elif selector := FEATURES[name].selector:
            self.settings[name][self.settings[selector]] = value
        else:
            self.settings[name] = value
        return True

    @property
    def free_running(self):
        s = self.settings
        untriggered = "On" not in s["TriggerMode"].values() and s["AcquisitionMode"] == "Continuous"
        return self.running and untriggered and not s["ChunkModeActive"]

    @property
    def fps(self):
        requested_fps = self.settings["AcquisitionFrameRate"]
        return min(requested_fps, self._get_max_fps())

    def get_frame_bytes(self, frame_index, settings):
        """Return a frame's bytes, cached while the settings and conditions are unchanged."""
        if self._cache_key != (settings, self.conditions):
            self._cache_key, self._cache = (settings, self.conditions), {}
        index = frame_index % len(self.mosaics)
        if index not in self._cache:
            if self.conditions.noise:
                pixels = sensor.make_noise(
                    settings["Height"], settings["Width"], settings["PixelFormat"]
                )
            else:
                pixels = sensor.expose_mosaic(
                    self.mosaics[index], settings, self.conditions.brightness
                )
            self._cache[index] = sensor.pack_pixels(pixels, settings["PixelFormat"])
        return self._cache[index]

    def _is_valid_write(self, name, value):
        if name not in FEATURES or (self.running and name in LOCKED_WHILE_RUNNING):
            return False
        if name in WRITE_PRECONDITIONS:
            feature, required_value = WRITE_PRECONDITIONS[name]
            if self.settings[feature] != required_value:
                return False
        if name == "PixelFormat":
            return value in self.conditions.formats
        if not FEATURES[name].limits:
            return True
        minimum, maximum, *step = (
            self.read(limit) if isinstance(limit, str) else limit for limit in FEATURES[name].limits
        )
        on_step = not step or (value - minimum) % step[0] == 0
        return on_step and minimum <= value <= maximum * (1 + 1e-6)

    def _get_payload_size(self):
        s = self.settings
        return s["Width"] * s["Height"] * (ALL_FORMATS[s["PixelFormat"]] >> 16 & 255) // 8

    def _get_max_fps(self):
        s = self.settings
        fraction = s["DeviceLinkThroughputLimit"] / 125e6
        bytes_per_s = fraction * self.conditions.link_mbit_per_s * 1e6 / 8
        wire_bytes = self._get_payload_size() * (1 + 74 / (s["GevSCPSPacketSize"] - 36))
        return min(bytes_per_s / wire_bytes, 1e6 / (s["ExposureTime"] + 500), 75)

    def _get_read_only_values(self):
        s = self.settings
        rows = self.mosaics.shape[1] // s["BinningVertical"] // s["DecimationVertical"]
        columns = self.mosaics.shape[2] // s["BinningHorizontal"] // s["DecimationHorizontal"]
        return {
            "WidthLimit": columns - s["OffsetX"],
            "HeightLimit": rows - s["OffsetY"],
            "OffsetXLimit": max(columns - s["Width"], 0),
            "OffsetYLimit": max(rows - s["Height"], 0),
            "PayloadSize": self._get_payload_size(),
            "GevLinkSpeed": self.conditions.link_mbit_per_s,
            "GevCurrentIPAddress": 0x7F000001,
            "AcquisitionFrameRateLimit": self._get_max_fps(),
            **{f"{name}Offered": name in self.conditions.formats for name in ALL_FORMATS},
        }
