"""A virtual camera that records the frames which the output process sends to it."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.live.output.backends import VirtualCameraError
from app.live.output.worker import BACKGROUND_RGB


@dataclass(frozen=True)
class SentFrame:
    time_s: float  # `time.monotonic()`
    kind: str  # "placeholder" or "video"
    colour: list  # the mean, as sRGB from 0 to 255
    size_wh: list


@dataclass(frozen=True)
class FakeVirtualCamera:
    """An `open_device` for `LiveEngine`. It shares state with the output process through files."""

    directory: Path

    def __call__(self, output, size_wh):
        if (self.directory / "absent").exists():
            raise VirtualCameraError("There is no virtual camera: install one.")
        return _FakeBackend(self.directory, size_wh)

    def set_reading(self, is_reading=True):
        """Simulate an app that starts or stops reading."""
        self._set_flag("reading", is_reading)

    def set_detects_readers(self, detects_readers):
        """Without reader detection, the device behaves as OBS's does on macOS."""
        self._set_flag("undetectable", not detects_readers)

    def set_installed(self, is_installed=True):
        self._set_flag("absent", not is_installed)

    def get_sent_frames(self, since_s=0.0):
        """Return the frames sent after the `time.monotonic()` value `since_s`, oldest first."""
        log_path = self.directory / "sent.jsonl"
        lines = log_path.read_text().split("\n")[:-1] if log_path.exists() else []
        frames = (SentFrame(*json.loads(line)) for line in lines)
        return [frame for frame in frames if frame.time_s > since_s]

    def clear_sent_frames(self):
        (self.directory / "sent.jsonl").unlink(missing_ok=True)

    def get_last_frame_kind(self):
        return frames[-1].kind if (frames := self.get_sent_frames()) else None

    def _set_flag(self, name, is_set):
        if is_set:
            (self.directory / name).touch()
        else:
            (self.directory / name).unlink(missing_ok=True)


@dataclass
class _FakeBackend:
    directory: Path
    size_wh: tuple
    name = "PDPrior Cam"
    buffer_count = 2
    idle_interval_s = 1.0

    def has_reader(self):
        if (self.directory / "undetectable").exists():
            return None
        return (self.directory / "reading").exists()

    def send_frame(self, image):
        kind = "placeholder" if (image[0] == BACKGROUND_RGB).all() else "video"
        colour = np.mean(image[::8, ::8], axis=(0, 1)).round(2).tolist()
        with (self.directory / "sent.jsonl").open("a") as log:
            print(json.dumps([time.monotonic(), kind, colour, image.shape[1::-1]]), file=log)

    def close(self):
        pass
